"""The `fuzz` command, and a short campaign."""

import os
import re
import sys

import pytest
from harness import itc

WITH_PYTHON = {**os.environ, "ITC_PYTHON": sys.executable}


def count_of(name, output):
    return int(re.search(rf"^{name} +(\d+)$", output, re.M)[1])


def test_a_short_campaign_finds_nothing():
    output = itc("fuzz", "--seed", 1, "--count", 100, env=WITH_PYTHON).stdout
    assert "Passed over" not in output or "x86" in output, output
    assert count_of("ONNX Runtime", output) == 100
    assert all(count_of(target, output) > 0 for target in ["generic", "cortex-m0", "cortex-m4", "rv32imc", "aarch64"])
    assert not os.listdir()


def test_back_ends_that_cannot_run_are_named_and_passed_over():
    bare = {"PATH": "/nonexistent"}
    output = itc("fuzz", "--count", 4, "--weight", "torch.nn.functional.gelu=1e6", env=bare).stdout
    assert count_of("gelu", output) == 4
    assert "Passed over cortex-m4" in output
    assert "Passed over ONNX Runtime" in output
    itc("fuzz", "--count", 1, "--target", "cortex-m4", env=bare, status=2)


def test_a_failure_is_shrunk_saved_and_replayed(tmp_path):
    """The fault is a Python whose ONNX Runtime rejects every model."""
    (tmp_path / "onnxruntime.py").write_text("def SessionOptions():\n    raise ValueError('planted')\n")
    broken = {"PATH": "/nonexistent", "ITC_PYTHON": sys.executable, "PYTHONPATH": str(tmp_path)}
    message = itc("fuzz", "--seed", 7, "--count", 1, "--weight", "relu=1e6", env=broken, status=1).stderr
    assert "planted" in message
    assert message.count("= aten.") == 1
    replay, quantize = re.findall(r"^  itc-quant (.*)$", message, re.M)
    assert "planted" in itc(*replay.split(), env=broken, status=1).stderr
    assert sorted(os.listdir("fuzz-failures")) == ["seed-7", "seed-7-2"]
    itc(*quantize.split(), cwd="fuzz-failures/seed-7")

    import numpy as np
    import torch

    samples = [torch.tensor(np.split(array, 6)[0]) for array in np.load("fuzz-failures/seed-7/samples.npz").values()]
    assert torch.export.load("fuzz-failures/seed-7/model.pt2").module()(*samples)[0].equal(samples[0].relu())


def test_the_list_shows_weights():
    output = itc("fuzz", "--list", "--weight", "torch.matmul=7.5", "--weight", "arg_3=2").stdout
    assert re.search(r"^matmul +7.5 +torch.matmul$", output, re.M)
    assert re.search(r"^arg +2 *$", output, re.M)


@pytest.mark.parametrize("weight", ["add=0", "add=-1", "add=nan", "add=", "add", "add=x", "nothing=1"])
def test_a_bad_weight_is_named(weight):
    assert weight.split("=")[0] in itc("fuzz", "--count", 1, "--weight", weight, status=2).stderr
