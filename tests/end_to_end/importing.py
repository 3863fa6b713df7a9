"""Imports models without quantizing them, and runs the result in float."""

import json
import os
import subprocess
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from harness import numbered, one_by_one


class Refused(Exception):
    """The tool would end with status 2 and this message."""


@cache
def _server():
    program = Path(os.environ["ITC_QUANT"]).with_name("run-float")
    return subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def import_model(model, inputs=None):
    """Returns {"nodes", "layers"}, and with samples by name also the graph's "outputs"."""
    samples, results = Path("samples.npz").resolve(), Path("results.npz").resolve()
    if inputs is not None:
        np.savez(samples, **inputs)
    request = [str(Path(model).resolve()), "" if inputs is None else str(samples), str(results)]
    print(json.dumps(request), file=_server().stdin, flush=True)
    line = _server().stdout.readline()
    if not line:
        status = _server().wait()
        _server.cache_clear()
        raise AssertionError(f"the import crashed with status {status}")
    reply = json.loads(line)
    assert "bug" not in reply, reply["bug"]
    if "error" in reply:
        raise Refused(reply["error"])
    if inputs is not None:
        with np.load(results) as arrays:
            reply["outputs"] = numbered(dict(arrays))
    return reply


def assert_same(expected, got, tolerance=2e-4):
    for want, have in zip(expected, got, strict=True):
        assert want.shape == have.shape
        largest = np.abs(np.nan_to_num(want.astype(np.float64), posinf=0, neginf=0)).max(initial=1e-3)
        np.testing.assert_allclose(have.astype(np.float64), want, rtol=0, atol=tolerance * largest)


def save(module, kind, example, path="model.pt"):
    """Saves by "export", "decomposed", "trace", "script", "freeze", "pickle" or "onnx"."""
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if kind in ("export", "decomposed"):
            program = torch.export.export(module, example)
            with open(path, "wb") as file:
                torch.export.save(program if kind == "export" else program.run_decompositions(), file)
        elif kind == "pickle":
            torch.save(module, path)
        elif kind == "onnx":
            names = [f"x{k}" for k in range(len(example))]
            torch.onnx.export(module, example, path, input_names=names, dynamo=False)
        else:
            scripted = torch.jit.script(module) if kind == "script" else torch.jit.trace(module, example)
            (torch.jit.freeze(scripted) if kind == "freeze" else scripted).save(path)
    return path


def results_of(module, samples):
    import torch
    from torch.utils._pytree import tree_leaves

    def run(arrays):
        return [
            np.asarray(y.detach().numpy()) for y in tree_leaves(module(*map(torch.tensor, arrays))) if y is not None
        ]

    return one_by_one(run, [tensor.numpy() for tensor in samples])


def check_import(module, kind, *samples, names=None):
    """Saves the module for a batch of one, and compares the imported graph with PyTorch on each sample."""
    import inspect

    path = save(module, kind, tuple(tensor[:1].clone() for tensor in samples))
    names = names or (
        [f"x{k}" for k in range(len(samples))] if kind == "onnx" else inspect.signature(module.forward).parameters
    )
    imported = import_model(path, {name: tensor.numpy() for name, tensor in zip(names, samples, strict=False)})
    assert_same(results_of(module.eval(), samples), imported["outputs"])
    return imported
