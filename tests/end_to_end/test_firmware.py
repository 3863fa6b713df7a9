"""Builds examples/firmware with two quantized models, and runs it under QEMU."""

import subprocess

import numpy as np
import torch
from harness import ROOT, itc, save_case
from torch import nn


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120, check=False)


def build_and_run(folder):
    example = ROOT / "examples" / "firmware"
    folders = [f"-D{name.upper()}_DIR={folder / name}" for name in ("detector", "classifier")]
    configure = ["-S", example, "-B", "build", "-G", "Ninja", "--toolchain", example / "cortex-m4.cmake", *folders]
    for step in (configure, ["--build", "build"]):
        done = run("cmake", *step)
        assert done.returncode == 0, done.stdout + done.stderr
    board = ["-M", "mps2-an386", "-nodefaults", "-display", "none", "-semihosting"]
    return run("qemu-system-arm", *board, "-kernel", "build/firmware")


def test_two_models_share_one_firmware(tmp_path):
    torch.manual_seed(0)
    models = {
        "detector": nn.Sequential(nn.Flatten(), nn.Linear(256, 5)),
        "classifier": nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(392, 30)),
    }
    np.save("frame.npy", (np.arange(256, dtype=np.float32) % 16 / 16).reshape(1, 1, 16, 16))
    expected = "self-test passed\n"
    for name, module in models.items():
        case = save_case(tmp_path / f"{name}_source", module, torch.rand(48, 1, 16, 16), kind="trace")
        itc(case.model, "--calib", case.calib, "--target", "cortex-m4", "--name", name, "-o", name)
        itc("run", name, "--input", "frame.npy", "-o", f"{name}.npz")
        expected += f"{name}: {np.load(f'{name}.npz')['output0'].argmax()}\n"

    done = build_and_run(tmp_path)
    assert done.returncode == 0
    assert expected in done.stderr

    source = tmp_path / "classifier" / "classifier.c"
    source.write_text(source.read_text().replace('"smlad ', '"smlsd '))
    done = build_and_run(tmp_path)
    assert done.returncode != 0
    assert "self-test failed" in done.stderr
