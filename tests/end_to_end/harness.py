"""Saves PyTorch models and samples, runs the tool on them, and runs what it writes."""

import inspect
import json
import os
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
ALL_FORMATS = "onnx,onnx-int,qonnx,c,arrays"


def itc(*words, status=0, **options):
    """Runs the tool and checks its exit status, unless that is None."""
    command = [os.environ["ITC_QUANT"], *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
    assert status in (None, done.returncode), f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def sqnr_db(expected, got):
    expected = np.asarray(expected, np.float64)
    assert expected.shape == np.shape(got)
    noise = np.sum((expected - got) ** 2)
    return np.inf if noise == 0 else 10 * np.log10(np.sum(expected**2) / noise)


def one_by_one(function, inputs):
    """Calls `function` on each sample as a batch of one, and joins each of its results on axis 0."""
    results = [function([array[i : i + 1] for array in inputs]) for i in range(len(inputs[0]))]
    return [np.concatenate([np.atleast_1d(piece) for piece in pieces]) for pieces in zip(*results, strict=True)]


@dataclass
class Case:
    """A saved model, samples to calibrate and to evaluate on, and PyTorch's results for the latter."""

    model: Path
    calib: Path
    eval: Path
    inputs: list
    expected: list

    def quantize(self, *options, out=None, status=0):
        out = Path(out or "out").resolve()
        done = itc(self.model, "--calib", self.calib, "--name", "model", "-o", out, *options, status=status)
        return Quantized(out, done.stdout)


def save_case(folder, module, *samples, kind="export", eval_count=16):
    """Saves `module` by "export", "trace" or "script". The last samples of each tensor are kept for evaluation."""
    import torch
    from torch.utils._pytree import tree_leaves

    folder.mkdir(parents=True, exist_ok=True)
    module.eval()
    example = tuple(tensor[:1].clone() for tensor in samples)
    model = folder / ("model.pt2" if kind == "export" else "model.pt")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if kind == "export":
            torch.export.save(torch.export.export(module, example), model)
        else:
            (torch.jit.trace(module, example) if kind == "trace" else torch.jit.script(module)).save(model)
    arrays = dict(zip(inspect.signature(module.forward).parameters, (t.numpy() for t in samples), strict=False))
    np.savez(folder / "calib.npz", **{name: array[:-eval_count] for name, array in arrays.items()})
    np.savez(folder / "eval.npz", **{name: array[-eval_count:] for name, array in arrays.items()})
    inputs = [array[-eval_count:] for array in arrays.values()]
    with torch.no_grad():
        expected = one_by_one(
            lambda x: [np.asarray(y).copy() for y in tree_leaves(module(*map(torch.tensor, x)))], inputs
        )
    return Case(model, folder / "calib.npz", folder / "eval.npz", inputs, expected)


@dataclass
class Quantized:
    """An output folder whose files are named `model`."""

    folder: Path
    summary: str

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def run(self, data, *options):
        """The interpreter's arrays by name."""
        result = self.folder.with_suffix(".npz")
        itc("run", self.folder, "--input", data, "-o", result, *options)
        with np.load(result) as arrays:
            return dict(arrays)


def numbered(arrays, prefix="output"):
    """The arrays output0, output1... as a list."""
    return [arrays[f"{prefix}{k}"] for k in range(len(arrays)) if f"{prefix}{k}" in arrays]


def onnx_session(path, optimized=None):
    """ONNX Runtime on one thread. It saves the graph that it really runs as `optimized`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(optimized or "")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def run_onnx(path, inputs, batched=False):
    session = onnx_session(path)
    names = [port.name for port in session.get_inputs()]

    def run(arrays):
        return session.run(None, dict(zip(names, arrays, strict=True)))

    return run(inputs) if batched else one_by_one(run, inputs)
