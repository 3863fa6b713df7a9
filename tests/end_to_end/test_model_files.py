"""Files that hold no usable model are named with the remedy, and none can crash, hang or reach outside the tool."""

import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import itc
from importing import Refused, import_model, save
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = {"input": np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 2, 6)}


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2)).eval()


def saved(kind):
    return Path(save(small_model(), kind, (torch.zeros(1, 2, 6),))).read_bytes()


def writing(data):
    return lambda path: Path(path).write_bytes(data)


def checkpoint(path):
    model = small_model()
    torch.save({"epoch": 3, "model": model.state_dict(), "optimizer": {"state": {}}}, path)


UNUSABLE = {
    "state_dict": lambda path: torch.save(small_model().state_dict(), path),
    "load_state_dict": lambda path: torch.save(small_model().state_dict(), path, _use_new_zipfile_serialization=False),
    "checkpoint": checkpoint,
    "one saved tensor": lambda path: torch.save(torch.zeros(3), path),
    "plain data": lambda path: torch.save([1, 2], path),
    "Git LFS pointer": writing(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
    "empty": writing(b""),
    "safetensors": writing(b'\x02\0\0\0\0\0\0\0{"'),
    "neither a PyTorch nor an ONNX file": writing(b"<!DOCTYPE html>"),
    "truncated": lambda path: Path(path).write_bytes(saved("trace")[:-100]),
    "folder": lambda path: Path(path).mkdir(),
}


@pytest.mark.parametrize("what", UNUSABLE)
def test_unusable_file_is_named_with_the_remedy(what):
    UNUSABLE[what]("file.pt")
    with pytest.raises(Refused, match=rf"(?s)file\.pt: .*{what}.*torch\.export\.export.*torch\.export\.save"):
        import_model("file.pt")


def test_refusal_has_status_2_and_writes_nothing():
    checkpoint("file.pt")
    assert "checkpoint" in itc("file.pt", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["file.pt"]


def damaged(data, chance):
    """Cut short, or with a few bytes changed, which half of the time lie in the directory at the end."""
    if chance.random() < 0.15:
        return data[: chance.randrange(len(data))]
    changed = bytearray(data)
    first = chance.choice([0, max(data.find(b"PK\1\2"), 0)])
    for _ in range(chance.choice([1, 1, 2, 8])):
        changed[chance.randrange(first, len(data))] ^= chance.choice(
            [1 << chance.randrange(8), chance.randrange(1, 256)]
        )
    return changed


@pytest.mark.parametrize("kind", ["export", "trace", "script", "pickle", "onnx"])
def test_damaged_file_gives_the_clean_result_or_is_refused(kind):
    data = saved(kind)
    clean = import_model("model.pt", SAMPLES)["outputs"]
    chance = random.Random(kind)
    refused = 0
    for _ in range(100):
        Path("damaged.pt").write_bytes(damaged(data, chance))
        try:
            outputs = import_model("damaged.pt", SAMPLES)["outputs"]
        except Refused:
            refused += 1
        else:
            # ONNX has no checksum, so a changed weight cannot be told.
            assert kind == "onnx" or np.array_equal(outputs, clean)
    assert refused > 30


def edited(kind, entry, edit):
    """The small model's file with one entry changed, and its checksum right."""
    saved(kind)
    with zipfile.ZipFile("model.pt") as source, zipfile.ZipFile("edited.pt", "w") as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)) if re.search(entry + "$", name) else source.read(name))
    return "edited.pt"


def with_code(body, signature="", members=""):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))

    def edit(code):
        head = code.decode().split("  def forward")[0]
        return f"{head}{members}  def forward(self, input: Tensor{signature}) -> Tensor:\n{lines}    return input\n"

    return edited("trace", r"container.*\.py", edit)


SCRIPTS = {
    "while": ("while True:\n  input = torch.relu(input)", "trips"),
    "counter": ("n = 1\nwhile n > 0:\n  n = n + 1", "trips"),
    "nested": ("n = 0\nfor a in range(9999):\n  for b in range(9999):\n    n = n + a\ninput = input + n", "steps"),
    "save": ('torch.save(input, "touched")', "not supported"),
    "map": ('input = input + torch.from_file("touched", True, 6)', "not supported"),
    "huge": ("input = input + torch.zeros([100000, 100000])", "limit"),
    "hoard": (
        "t = [input]\nfor a in range(99):\n  t.append(torch.zeros([50000, 1]) + torch.zeros([50000]))\n"
        "input = input + len(t)",
        "limit",
    ),
    "list": ("t = [1] * input.dim() * 1000000000\ninput = input + len(t)", "limit"),
    "deep": ("input = " + "(" * 100000 + "input" + ")" * 100000, "limit"),
    "chain": ("input = input" + " + 1" * 100000, "limit"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_scripted_code_is_confined(name):
    body, cause = SCRIPTS[name]
    with pytest.raises(Refused, match=cause):
        import_model(with_code(body))
    assert not Path("touched").exists()


@pytest.mark.parametrize(
    "parts",
    [
        {"signature": ', n: NoneType=torch.save(1, "touched")'},
        {"signature": ", n: List[int]=[a for a in range(1000000000000)]"},
        {"members": '  n : Final[NoneType] = torch.save(1, "touched")\n'},
        {"members": '  def __setstate__(self, state: int) -> NoneType:\n    return torch.save(1, "touched")\n'},
    ],
)
def test_no_code_runs_while_torchscript_loads(parts):
    import_model(with_code("pass", ', *, n: float=float("inf"), d: Tuple[int, int]=(1, -1)'))
    with pytest.raises(Refused, match="runs code as it loads"):
        import_model(with_code("pass", **parts))
    assert not Path("touched").exists()


@pytest.mark.parametrize(("kind", "entry"), [("trace", "data/0"), ("pickle", "data/0"), ("export", "weight_0")])
def test_tensor_beyond_its_storage_is_refused(kind, entry):
    with pytest.raises(Refused, match="outside its storage"):
        import_model(edited(kind, entry, lambda data: data[:8]), SAMPLES)


def test_unknown_schema_version_is_named():
    with pytest.raises(Refused, match="schema version 99"):
        import_model(edited("export", "models/model.json", lambda text: text.replace(b'"major": 8', b'"major": 99')))
