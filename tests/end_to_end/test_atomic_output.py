"""Whatever stops a command, its earlier output stays whole, and no file of the user's is touched."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fashion import CNN, few_samples, quantize
from harness import itc


def tree(folder="out"):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    few = few_samples(folder / "few.npz")
    itc(CNN, "--calib", few, "--effort", "fast", "-o", folder / "model")
    np.save(folder / "many.npy", np.zeros((20000, 28, 28), np.uint8))
    (folder / "arrays.c").write_text("".join(f"int a{i}[1000] = {{{i}}};" for i in range(3)))
    return folder


def command(name, inputs):
    run = ["run", inputs / "model", "--input", inputs / "few.npz"]
    return {
        "quantize": [CNN, "--calib", inputs / "few.npz", "--effort", "fast", "-o", "out"],
        "run": [*run, "--raw", "-o", "out/result.npz"],
        "dump": [*run, "--dump", "out"],
        "tensors": ["tensors", inputs / "arrays.c", "-o", "out"],
    }[name]


OUTPUTS = {"quantize": "fashion_cnn.h", "run": "result.npz", "dump": "head.csv", "tensors": "a2.dat"}


@pytest.mark.parametrize("name", OUTPUTS)
def test_no_room(name, inputs):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    assert "cannot write" in itc(*command(name, inputs), status=2, preexec_fn=limit).stderr
    assert not Path("out").exists()
    itc(*command(name, inputs))
    before = tree()
    itc(*command(name, inputs), status=2, preexec_fn=limit)
    assert tree() == before


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_users_file_is_not_overwritten(name, inputs):
    Path("out").mkdir()
    Path("out", OUTPUTS[name]).write_text("mine")
    assert "not written by itc-quant" in itc(*command(name, inputs), status=2).stderr
    assert tree() == {f"out/{OUTPUTS[name]}": b"mine"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals(number, inputs):
    itc(*command("run", inputs))
    before = tree()
    words = [os.environ["ITC_QUANT"], "run", inputs / "model", "--input", inputs / "many.npy", "-o", "out/result.npz"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, process_group=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as child:
        while child.poll() is None and not list(Path("out").glob(".*/*")):
            os.sched_yield()
        os.killpg(child.pid, number)
        # After a kill the cleaning up goes on, and holds the pipe until it is done.
        child.communicate() if number == signal.SIGKILL else child.wait()
    assert child.returncode == -number
    assert tree() == before


def test_stale_files_go_unless_edited():
    quantize("--format", "onnx,c,arrays")
    Path("out/notes.txt").write_text("mine")
    Path("out/fashion_cnn_arrays.h").write_text("edited")
    Path("out/.itc-quant-staging-AbCdEf").mkdir()
    quantize("--format", "onnx", "--name", "other")
    ours = {"other.itc", "other.onnx", "other.settings.toml", "report.html", "report.json"}
    assert set(os.listdir("out")) == ours | {"notes.txt", "fashion_cnn_arrays.h"}


def test_a_link_in_place_of_our_file_is_the_users(inputs):
    itc(*command("tensors", inputs))
    Path("out/a0.dat").rename("kept")
    Path("out/a0.dat").symlink_to("../kept")
    itc(*command("tensors", inputs), status=2)
    assert Path("out/a0.dat").is_symlink()
