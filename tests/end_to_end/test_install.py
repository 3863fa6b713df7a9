"""The installed tree, moved to another place: the program, the Python package, the library and the CMake function."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fashion import CNN, contents, few_samples, quantize
from harness import ROOT, itc


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", Path(os.environ["ITC_QUANT"]).parent, "--prefix", home / "first")
    yield (home / "first").rename(home / "moved here")
    shutil.rmtree(home)


def test_program_needs_no_environment_and_loads_only_its_own_libraries(prefix):
    words = [CNN, "--calib", few_samples(), "--effort", "fast", "-o", "bare"]
    log = call(prefix / "bin/itc-quant", *words, env={"LD_DEBUG": "libs"})
    loaded = {Path(line.split("calling init: ")[1]) for line in log.splitlines() if "calling init: " in line}
    foreign = {file.name.split(".")[0] for file in loaded if prefix not in file.resolve().parents}
    assert len(loaded) > 10
    assert foreign <= {"libc", "libm", "libdl", "librt", "libpthread", "ld-linux-x86-64"}
    quantize()
    assert contents("bare", "fashion_cnn.*") == contents("out", "fashion_cnn.*")


def test_python_package_finds_its_program_and_loads_no_torch(prefix):
    script = f"""import itc_quant, sys
print(itc_quant.quantize({str(CNN)!r}, {few_samples()!r}, effort="fast").run("few.npz")["output0"].shape)
assert "torch" not in sys.modules and "libtorch" not in open("/proc/self/maps").read()"""
    assert "(32, 10)" in call(sys.executable, "-c", script, env={"PYTHONPATH": prefix / "lib/itc-quant/python"})


def test_library_example(prefix):
    call("cmake", "-S", ROOT / "examples/library", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "build")
    lines = call("build/quantize_and_run", CNN, few_samples(), "out", env={}).splitlines()
    assert lines[0].startswith("Passed")
    np.save("grey.npy", np.full((1, 1, 28, 28), 128, np.float32))
    itc("run", "out", "--input", "grey.npy", "-o", "scores.npz")
    np.testing.assert_allclose(np.array(lines[1].split(), float), np.load("scores.npz")["output0"][0], rtol=1e-5)


def test_firmware_build_quantizes_once_for_each_change(prefix):
    samples = Path(few_samples()).absolute()
    toolchain = ["--toolchain", ROOT / "examples/firmware/cortex-m4.cmake"]
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DSAMPLES={samples}"]
    call("cmake", "-S", ROOT / "examples/build_step", "-B", "build", "-G", "Ninja", *toolchain, *settings)
    assert "Quantizing fashion" in call("cmake", "--build", "build")
    board = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting", "-kernel", "build/firmware"]
    assert call(*board, stdin=subprocess.DEVNULL, timeout=60) == "self-test passed\ntrousers\n"
    assert "Quantizing" not in call("cmake", "--build", "build")
    few_samples(count=24)
    assert "Quantizing fashion" in call("cmake", "--build", "build", "--target", "fashion.quant/fashion.c")
