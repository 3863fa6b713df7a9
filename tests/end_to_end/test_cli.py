"""The options, the exit statuses, the files written and the terminal."""

import hashlib
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fashion import CNN, TRANSFORMER, by_layer, contents, few_samples, quantize, report_of
from harness import ALL_FORMATS, ROOT, itc

REPORTS = {"report.json", "report.html"}


def test_default_run_names_its_files_and_records_itself():
    words = [str(CNN), "--bits", "8", "--narrow", "--calib", few_samples(), "--eval", "few.npz"]
    done = itc(*words)
    files = contents("fashion_cnn.quant")
    assert set(files) == REPORTS | {f"fashion_cnn.{end}" for end in ("c", "h", "itc", "onnx", "settings.toml")}
    report = report_of("fashion_cnn.quant")
    assert sorted(report["files"]) == sorted(files)
    assert report["command"][1:] == words
    for key, content in {"model": CNN.read_bytes(), "fashion_cnn.c": files["fashion_cnn.c"]}.items():
        assert report["sha256"][key] == hashlib.sha256(content).hexdigest()
    assert re.search(r"stem_0 +Conv2d +8 bit +8 bit +\d+\.\d dB", done.stdout)
    assert f"{report['accuracy']['top1']:.2f} %" in done.stdout
    assert f"{report['arena_bytes']} bytes" in done.stdout


def test_one_command_also_verifies():
    assert "equals the interpreter bit for bit" in quantize("--verify").stdout
    assert "needs c" in quantize("--verify", "--format", "onnx", out="other", status=2).stderr
    assert not Path("other").exists()


def test_model_files_depend_on_no_path_and_stale_ones_go():
    done = quantize("--format", ALL_FORMATS, "--name", "m", "--quiet")
    assert done.stdout == done.stderr == ""
    first = contents(pattern="m[._]*")
    endings = (".onnx", ".int.onnx", ".qonnx.onnx", ".c", ".h", "_arrays.h", ".itc", ".settings.toml")
    assert set(first) == {"m" + ending for ending in endings}
    moved = shutil.copy(CNN, "it's elsewhere.bin")
    itc(moved, "--calib", few_samples("other.npz"), "--effort=fast", "--format", ALL_FORMATS, "--name=m", "-o", "a/b")
    assert {name for name, content in contents("a/b", "m[._]*").items() if content != first[name]} == {
        "m.settings.toml"
    }

    Path("out/mine.txt").write_text("kept")
    quantize("--format", "arrays", "--name", "n")
    assert set(contents()) == REPORTS | {"mine.txt", "n_arrays.h", "n.itc", "n.settings.toml"}


def test_precision_options_reach_the_model():
    quantize("--bits", 5, "--act-bits", 6, "--strict-bits", "--symmetric", "--scale", "pot", "--min-sqnr", -9)
    assert set(by_layer("weight_bits").values()) == {5}
    assert set(by_layer("output_bits").values()) == {6}
    assert set(by_layer("zero_point").values()) == {0}
    assert all(np.log2(scale).is_integer() for scale in by_layer("scale").values())


@pytest.mark.parametrize(("options", "lowest"), [((), -128), (("--narrow", "--narrow-acts"), -127)])
def test_narrow_ranges(options, lowest):
    quantize("--format", "arrays", "--symmetric", *options)
    arrays = re.findall(r"_weight\[\d*\] = \{(.*?)\}", Path("out/fashion_cnn_arrays.h").read_text(), re.DOTALL)
    assert min(map(int, re.findall(r"-?\d+", " ".join(arrays)))) == lowest
    assert round(by_layer("range")["head"][0] / by_layer("scale")["head"]) == lowest


def test_rewrites_are_listed_counted_and_switched_off():
    quantize()
    fired = report_of()["rewrites"]
    assert fired
    assert set(fired) <= {line.split()[0] for line in itc("--list-rewrites").stdout.splitlines()}
    name = max(fired, key=fired.get)
    quantize("--no-rewrite", name)
    assert name not in report_of()["rewrites"]


@pytest.mark.parametrize("check", [("--min-sqnr", 90), ("--ram", "1k")])
def test_failed_check_is_status_1_with_the_files_written(check):
    assert check[0] in quantize(*check, status=1).stderr
    assert report_of()["verdict"].startswith("Failed")
    assert Path("out/fashion_cnn.c").exists()


def test_without_samples_only_the_weights_are_quantized():
    assert "the C needs samples" in itc(TRANSFORMER, "--name", "m", "--quiet").stderr
    before = contents("m.quant")
    assert set(before) == REPORTS | {"m.onnx", "m_arrays.h", "m.settings.toml"}
    assert "--calib" in itc(TRANSFORMER, "--name", "m", "--format", "c", status=2).stderr
    assert contents("m.quant") == before
    assert "synthetic" in itc(TRANSFORMER, "--name", "m", "--input-range", "0,255", "--effort", "fast").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no model file"),
        (["absent.pt"], "absent.pt"),
        ([CNN, "--bitz", "8"], "did you mean --bits?"),
        ([CNN, "--bits", "17"], "from 2 to 16"),
        ([CNN, "--min-sqnr", "nan"], "expected a number"),
        ([CNN, "--format", "c,onx"], "did you mean onnx?"),
        ([CNN, "--ram", "lots"], "--ram lots"),
        ([CNN, "--input-range", "5,1"], "the lowest and the highest"),
        ([CNN, "--calib", ""], "empty path"),
        ([CNN, "--name", "../up"], "--name"),
        ([CNN, "--percentile", "99"], "--calibrator percentile"),
        (["verfy", "out"], "did you mean verify?"),
        (["run", "out", "--inptu", "x"], "did you mean --input?"),
        (["--bits", "4", "verify", "out"], "put the command first"),
    ],
)
def test_bad_usage_is_status_2_and_writes_nothing(words, message):
    done = itc(*words, status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert os.listdir() == []


def test_help_fits_two_screens_and_the_manual_has_its_options():
    text = itc("--help").stdout
    assert len(text.splitlines()) <= 72
    assert max(map(len, text.splitlines())) <= 100
    manual = (ROOT / "docs/options.md").read_text()
    assert [name for name in re.findall(r"--[a-z-]+", text) if not re.search(f"`[^`]*{name}[ `]", manual)] == []
    assert re.fullmatch(r"itc-quant \d+\.\d+\.\d+\n", itc("--version").stdout)


def test_bash_completes_commands_options_and_values():
    script = itc("completion", "bash").stdout
    expected = {
        "ver": "verify",
        "m.pt --narrow-": "--narrow-acts",
        "run x --ra": "--raw",
        "m.pt --target rv": "rv32imc",
    }
    for line, word in expected.items():
        ask = f'COMP_WORDS=(itc-quant {line}); COMP_CWORD={len(line.split())}; _itc_quant; echo "${{COMPREPLY[@]}}"'
        assert subprocess.check_output(["bash", "-c", script + ask], text=True) == word + "\n"


def first_progress(stream, end):
    """What a long run first writes to standard error."""
    command = [os.environ["ITC_QUANT"], CNN, "--calib", ROOT / "models/fashion_calib.npz", "--effort=best", "--bits=3"]
    with subprocess.Popen(command, stderr=end, stdout=subprocess.DEVNULL, env={"TERM": "xterm"}) as process:
        os.close(end)
        text = os.read(stream, 200).decode()
        process.kill()
    os.close(stream)
    return text


def test_progress_is_a_bar_in_a_terminal_and_plain_lines_in_a_pipe():
    assert re.search(r"\r[a-z ]+ \[#*-*\] +\d+ %, \d+ (s|min) left", first_progress(*pty.openpty()))
    assert re.fullmatch(r"[a-z ]+: \d+ %, \d+ (s|min) left\n", first_progress(*os.pipe()))
