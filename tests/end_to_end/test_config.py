"""Settings files and widths by layer."""

from pathlib import Path

import pytest
from fashion import CNN, by_layer, contents, few_samples, quantize, report_of
from harness import itc

SETTINGS = f"""\
# The paths count from this file.
model = "{CNN}"
calib = "few.npz"
effort = "fast"
weight_bits = 6
narrow = true
format = ["c", "onnx"]
input-shape = [1, 1, 28, 28]
ram = "64k"

[layers."separable.*"]
weight-bits = 4

[layers.separable.1]
bits = 12
"""


def test_file_as_windows_saves_it_sets_options_and_the_run_repeats():
    Path("project").mkdir()
    few_samples("project/few.npz")
    Path("project/itc.toml").write_text(SETTINGS, encoding="utf-8-sig", newline="\r\n")
    itc("--config", "project/itc.toml", "--bits", 7, "--layer-weight-bits", "separable_3_0=5", "-o", "out")
    widths = by_layer("weight_bits")
    assert [widths[f"separable_{i}_0"] for i in range(4)] == [4, 12, 4, 5]
    assert widths["residual_1"] == 7
    assert by_layer("output_bits")["separable_1_0"] == 12
    assert report_of()["settings"]["ram"] == 65536

    itc("--config", "out/fashion_cnn.settings.toml", "-o", "again")
    assert contents("again", "fashion_cnn.*") == contents("out", "fashion_cnn.*")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nbitz = 4", "line 2: there is no setting bitz; did you mean bits?"),
        ("bits = 40", "line 1: --bits 40"),
        ("narrow = 'yes'", "true or false"),
        ("max-drop = 0,5", "decimal point"),
        ("act_bits = 4\nact-bits = 8", "set twice"),
        ("[options]\nbits = 4", "[options] is no table"),
        ("[layers.head]\nbits = 4\nnarrow = true", "line 3: narrow is no setting of a layer"),
    ],
)
def test_mistake_names_its_line(text, message):
    Path("bad.toml").write_text(text)
    error = itc(CNN, "--config", "bad.toml", status=2).stderr
    assert "bad.toml" in error
    assert message in error


@pytest.mark.parametrize(
    ("rule", "message"),
    [("haed=4", "did you mean head?"), ("pool=4", "no layer with weights"), ("stem.1=4", "merged into a neighbour")],
)
def test_pattern_that_matches_nothing_is_an_error(rule, message):
    assert message in quantize("--layer-weight-bits", rule, status=2).stderr
    assert not Path("out").exists()
