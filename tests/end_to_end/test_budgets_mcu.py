"""--ram and --flash against what `verify` measures on an emulated Cortex-M4."""

import re

import pytest
import torch
from harness import itc, save_case
from torch import nn

FAST = ("--effort", "fast", "--format", "c")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    torch.manual_seed(0)
    layers = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 48, 3, 2), nn.ReLU(), nn.Conv2d(48, 64, 3, 2)]
    return save_case(tmp_path_factory.mktemp("case"), nn.Sequential(*layers), torch.rand(32, 1, 24, 24), kind="trace")


def test_a_model_fits_as_measured(case):
    result = case.quantize(*FAST, "--target", "cortex-m4", "--flash", "40000", "--ram", "9000")
    printed = itc("verify", result.folder).stdout
    size = {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+) bytes", printed, re.M)}
    assert size["Arena"] + size["Stack"] <= 9000
    assert 0.85 * result.report()["flash_bytes"] < size["Flash"] <= 40000
    assert result.report()["bits_per_weight"] < 8
    assert "Est. cycles" in printed


def test_the_smallest_size_in_the_message_can_be_had(case):
    done = itc(case.model, "--calib", case.calib, *FAST, "--target", "cortex-m4", "--ram", "1k", status=1)
    smallest = re.search(r"smallest reached is (\d+) bytes, set by layer \S+", done.stderr)[1]
    case.quantize(*FAST, "--target", "cortex-m4", "--ram", smallest)
