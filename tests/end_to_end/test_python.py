"""The Python package."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from fashion import CNN, contents, few_samples
from harness import ROOT, itc, sqnr_db
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

sys.path.insert(0, str(ROOT / "python"))
import itc_quant

torch.manual_seed(0)
IMAGES = torch.randn(48, 2, 6, 6)


def classifier():
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(64, 5))


class TwoByTwo(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Embedding(9, 4), nn.Linear(4, 4)

    def forward(self, ids, extra=None):
        hidden = self.table(ids).mean(1) + extra
        return self.mix(hidden), hidden


def test_live_module_is_called_evaluated_and_exported():
    module = classifier()
    with torch.no_grad():
        expected = module.eval()(IMAGES)
    loader = DataLoader(TensorDataset(IMAGES, expected.argmax(1)), batch_size=20)
    model = itc_quant.quantize(module.train(), loader, bits=8, narrow=True, layer_weight_bits={"5": 7})
    assert all(part.training for part in module.modules())
    assert module[1].num_batches_tracked == 0
    assert model.report["calibration_samples"] == 48
    assert model.report["layers"][-1]["weight_bits"] == 7

    got = model(IMAGES)
    assert sqnr_db(expected.numpy(), got.numpy()) > 30
    accuracy = model.evaluate(loader)
    assert (accuracy.samples, accuracy.float_top1) == (48, 100)
    assert model.evaluate(next(iter(loader))).float_top1 == 100
    assert accuracy.top1 == pytest.approx(100 * (got.argmax(1) == expected.argmax(1)).double().mean().item())

    model.export("same")
    assert contents("same") == contents(model.folder)
    other = model.export("other", target="cortex-m4", name="m4")
    assert "cortex-m4" in Path("other/m4.h").read_text()
    assert torch.equal(other(IMAGES), got)

    with pytest.raises(itc_quant.InputError, match="shape"):
        model(torch.zeros(3, 7))
    assert np.array_equal(model(IMAGES[:2].numpy()), got[:2].numpy())
    temporary = model.folder
    del model, other
    assert not temporary.exists()
    assert torch.equal(itc_quant.load("same")(IMAGES), got)


@pytest.mark.parametrize("has_readable_export", [True, False])
def test_named_inputs_with_any_version_of_pytorch(has_readable_export, monkeypatch):
    if not has_readable_export:
        monkeypatch.setattr(torch.export, "save", lambda _, file: file.write_text("the format of another version"))
    module, ids, extra = TwoByTwo(), torch.randint(9, (32, 3)), torch.randn(32, 4)
    with pytest.raises(itc_quant.InputError, match="optional input extra"):
        itc_quant.quantize(module, (ids, extra))
    model = itc_quant.quantize(module, {"extra": extra, "ids": ids}, effort="fast")
    for expected, got in zip(module(ids, extra), model(ids, extra=extra), strict=True):
        assert sqnr_db(expected.detach().numpy(), got.numpy()) > 30


def test_model_file_gives_what_the_command_line_does():
    pixels = np.load(few_samples())["pixels"]
    itc(CNN, "--calib", "few.npz", "--effort", "fast", "--narrow", "-o", "out")
    model = itc_quant.quantize(CNN, (pixels[i : i + 5] for i in range(0, 32, 5)), effort="fast", narrow=True)
    assert contents(model.folder, "*.[ch]") == contents("out", "*.[ch]")


def test_errors_are_exceptions():
    with pytest.raises(itc_quant.InputError, match="did you mean --bits"):
        itc_quant.quantize(CNN, bitz=4)
    with pytest.raises(itc_quant.CheckFailed, match="min-sqnr") as failure:
        itc_quant.quantize(CNN, few_samples(), effort="fast", min_sqnr=90)
    assert failure.value.model.report["failures"]
    with pytest.raises(itc_quant.InputError, match="no samples"):
        itc_quant.quantize(classifier(), [])

    class Branches(nn.Module):
        def forward(self, x):
            return x if x.sum() > -1000 else -x

    with pytest.raises(itc_quant.InputError, match="branches"):
        itc_quant.quantize(Branches(), IMAGES)


def test_trace_bakes_no_value_in(monkeypatch):
    class Scales(nn.Module):
        def forward(self, x):
            return x / x.max().item()

    monkeypatch.delattr(torch, "export")
    with pytest.raises(itc_quant.InputError, match="cannot be converted"):
        itc_quant.quantize(Scales(), IMAGES[:1])


def test_typed_options_are_those_of_the_program():
    options = {name.replace("-", "_") for name in re.findall(r"^  --([a-z-]+)", itc("--help").stdout, re.MULTILINE)}
    assert set(itc_quant.Options.__annotations__) == options - {"calib", "eval", "list_rewrites", "version"}
