"""A truncated or corrupted file gives the clean file's result or status 2.

ITC_DAMAGED_FILES sets how many to try of each kind.
"""

import os
import random
import re
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import itc, save_case

COUNT = int(os.environ.get("ITC_DAMAGED_FILES", "6"))
FILES = ["traced.pt", "module.pt", "model.pt2", "samples.npz", "model.itc"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 4))
    samples = torch.randn(8, 2, 4, 4)
    save_case(folder, model, samples, kind="trace", eval_count=1).model.rename(folder / "traced.pt")
    shutil.copy(
        save_case(folder, model, samples, eval_count=1).quantize(out=folder / "out").folder / "model.itc", folder
    )
    torch.save(model, folder / "module.pt")
    np.savez(folder / "samples.npz", input=samples.numpy(), label=np.arange(8) % 4)
    return folder


def damaged(data, generator):
    """Half of the faults fall in zip headers, which no checksum covers."""
    headers = [match.start() for match in re.finditer(rb"PK[\1\3\5\6][\2\4\6\7]", data)]
    place = generator.randrange(len(data))
    if headers and generator.random() < 0.5:
        place = min(generator.choice(headers) + generator.randrange(64), len(data) - 1)
    front, back = data[:place], data[place:]
    length = generator.choice([1, 2, 4, 8, 64])
    return generator.choice(
        [
            front,
            front + bytes([back[0] ^ 1 << generator.randrange(8)]) + back[1:],
            front + generator.randbytes(length) + back[length:],
            front + generator.choice([b"\0", b"\xff"]) * length + back[length:],
            front + back[length:],
            front + generator.randbytes(length) + back,
        ]
    )


def result_of(file, clean):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    samples = file if file.suffix == ".npz" else clean / "samples.npz"
    model = clean / "model.pt2" if file.suffix == ".npz" else file
    words = [model, "--calib", samples, "--effort", "fast", "--name", "model", "-o", "out"]
    if file.suffix == ".itc":
        words = ["run", file, "--input", samples, "-o", "out.npz"]
    done = itc(*words, status=None, preexec_fn=limit)
    if done.returncode == 2 and file.name in done.stderr:
        return None
    assert done.returncode == 0, done.stderr
    return done.stdout, Path("out.npz" if file.suffix == ".itc" else "out/model.itc").read_bytes()


@pytest.mark.parametrize("name", FILES)
def test_damage_is_harmless_or_named(name, clean):
    file = Path(shutil.copy(clean / name, name))
    data = file.read_bytes()
    expected = result_of(file, clean)
    assert expected is not None
    refused = 0
    for seed in range(COUNT):
        file.write_bytes(damaged(data, random.Random(seed)))
        result = result_of(file, clean)
        assert result in (None, expected), f"seed {seed}"
        refused += result is None
    print(f"{name}: {refused} refused, {COUNT - refused} gave the clean result")


def test_a_damaged_name_does_not_drop_the_labels(clean):
    front, _, back = (clean / "samples.npz").read_bytes().rpartition(b"label.npy")
    Path("samples.npz").write_bytes(front + b"lqbel.npy" + back)
    assert result_of(Path("samples.npz"), clean) is None
