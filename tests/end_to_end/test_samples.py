"""Arrays, saved tensors and folders of them, against what NumPy and PyTorch wrote."""

from pathlib import Path

import numpy as np
import pytest
import torch
from fashion import CNN, few_samples, quantize, report_of
from harness import itc
from probe import make_probe, read, refusal, spanning

X = np.random.default_rng(0).integers(0, 100, (5, 2, 3, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return make_probe(tmp_path_factory.mktemp("probe"), spanning(0, 100, 2, 3, 4))


def assert_reads(probe, data, expected=X):
    np.testing.assert_allclose(read(probe, data)[0], expected, atol=0.01)


@pytest.mark.parametrize(
    ("kind", "order"), [(">f2", "C"), (">f8", "F"), ("g", "F"), ("i1", "C"), (">u2", "F"), ("u8", "C")]
)
def test_types_and_orders(probe, kind, order):
    np.savez_compressed("x.npz", anything=X.astype(kind, order=order), names=list("abcde"))
    assert_reads(probe, "x.npz")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions_of_npy(probe, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, X > 50, version)
    assert_reads(probe, "x.npy", X > 50)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.where(np.arange(5)[:, None, None, None] == 3, np.nan, X), 'sample 3 of "x" holds NaN'),
        (X.astype("f8") * 1e300, "infinity"),
        (X[:0], "no samples"),
        (X.transpose(0, 2, 3, 1), "NHWC"),
        (X[..., :3], "[5, 2, 3, 3]"),
        (X.astype(complex), "real numbers"),
        (np.array([{}]), "real numbers"),
    ],
)
def test_faults_are_named(probe, array, cause):
    np.save("x.npy", array)
    assert cause in refusal(probe, "x.npy")


T = torch.tensor(X)
LABELS = torch.arange(5)


@pytest.mark.parametrize(
    "value",
    [
        T.bfloat16().to(memory_format=torch.channels_last),
        {"images": T, "labels": LABELS},
        torch.utils.data.TensorDataset(T, LABELS),
        [(sample, 1) for sample in T],
        [T[:3], T[3:]],
        (T, torch.full((5, 1, 1, 1), 0.5)),
    ],
)
def test_saved_tensors(probe, value):
    torch.save(value, "x.pt")
    assert_reads(probe, "x.pt")


def test_folder_of_samples_and_batches(probe):
    Path("in").mkdir()
    np.save("in/a.npy", X[0])
    np.save("in/b.npy", X[1:4])
    np.savez("in/c.npz", x=X[4:])
    Path("in/notes.txt").touch()
    seen, said = read(probe, "in")
    np.testing.assert_allclose(seen, X, atol=0.01)
    assert "1 stray file" in said
    np.save("in/d.npy", X[..., 0])
    assert "d.npy" in itc("run", probe, "--input", "in", "-o", "o.npz", status=2).stderr


def test_inputs_are_matched_by_name(tmp_path):
    probe = make_probe(tmp_path, spanning(0, 9, 2), spanning(0, 9, 2))
    Path("in").mkdir()
    np.save("in/mask.npy", [[1, 2]])
    np.save("in/x.npy", [[3, 4]])
    Path("in.csv").write_text("mask_0,mask_1,x_0,x_1\n1,2,3,4\n")
    for data in ("in", "in.csv"):
        assert_reads(probe, data, [[3, 4]])
    np.savez("in.npz", [[1, 2]], [[3, 4]])
    assert "np.savez(file, x=..., mask=...)" in refusal(probe, "in.npz")


def test_every_kind_of_data_gives_the_same_labels():
    with np.load(few_samples(count=64)) as arrays:
        pixels, labels = arrays["pixels"], arrays["label"]
    torch.save((torch.tensor(pixels), torch.tensor(labels)), "pair.pt")
    header = ",".join(["label", *(f"p{i}" for i in range(784))])
    np.savetxt("table.csv", np.c_[labels, pixels.reshape(64, -1)], "%d", ",", header=header)
    for number, (sample, label) in enumerate(zip(pixels, labels, strict=True)):
        Path(f"tree/{label}").mkdir(parents=True, exist_ok=True)
        np.save(f"tree/{label}/{number}.npy", sample)
    np.savez("plain.npz", pixels=pixels, label=labels)
    scores = set()
    for data in ("plain.npz", "pair.pt", "table.csv", "tree"):
        quantize("--eval", data)
        scores.add(report_of()["accuracy"]["top1"])
    assert len(scores) == 1 and scores.pop() > 70


@pytest.fixture(scope="module")
def wide_probe(tmp_path_factory):
    return make_probe(tmp_path_factory.mktemp("wide"), spanning(0, 250, 20, 100))


@pytest.mark.parametrize(
    "save",
    [
        lambda file, x: np.savez(file, x),
        lambda file, x: np.savez_compressed(file, np.asfortranarray(x)),
        lambda file, x: torch.save(torch.from_numpy(x), file),
    ],
)
def test_files_beyond_what_is_held(wide_probe, save):
    x = (np.arange(1200 * 2000.0) % 251).reshape(1200, 20, 100)
    with open("large", "wb") as file:
        save(file, x)
    assert np.abs(read(wide_probe, "large")[0] - x).max() < 0.01


def test_wrong_preprocessing_is_named():
    assert "preprocessing" not in quantize().stdout
    with np.load("few.npz") as arrays:
        np.save("unit.npy", arrays["pixels"] / 255)
    done = itc(CNN, "--calib", "unit.npy", "--effort", "fast", "-o", "out", status=None)
    assert "preprocessing is probably wrong" in " ".join(done.stdout.split())
