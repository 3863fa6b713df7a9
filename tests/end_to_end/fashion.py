"""Quick runs of the example model, for the tests of the command line and what surrounds it."""

import json
from pathlib import Path

import numpy as np
from harness import ROOT, itc

CNN = ROOT / "models/fashion_cnn.pt2"
TRANSFORMER = ROOT / "models/fashion_transformer.pt2"


def few_samples(file="few.npz", count=32):
    with np.load(ROOT / "models/fashion_eval.npz") as arrays:
        np.savez(file, **{name: array[:count] for name, array in arrays.items()})
    return file


def quantize(*options, out="out", status=0):
    return itc(CNN, "--calib", few_samples(), "--effort", "fast", "-o", out, *options, status=status)


def report_of(folder="out"):
    return json.loads(Path(folder, "report.json").read_text())


def contents(folder="out", pattern="*"):
    return {file.name: file.read_bytes() for file in Path(folder).glob(pattern)}


def by_layer(key, folder="out"):
    return {layer["id"]: layer[key] for layer in report_of(folder)["layers"] if layer[key] is not None}
