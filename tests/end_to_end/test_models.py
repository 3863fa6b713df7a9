"""Whole models convert unedited to every format, and all formats agree."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import ALL_FORMATS, itc, numbered, run_onnx, save_case, sqnr_db
from importing import Refused, check_import
from model_zoo import MODELS


def check_formats(case, quantized, least_db):
    real = numbered(quantized.run(case.eval))
    for results in (real, run_onnx(quantized.folder / "model.onnx", case.inputs)):
        for expected, got in zip(case.expected, results, strict=True):
            assert sqnr_db(expected, got) >= least_db
    raw = quantized.run(case.eval, "--raw")
    integers = run_onnx(quantized.folder / "model.int.onnx", numbered(raw, "input"))
    for expected, got in zip(numbered(raw), integers, strict=True):
        np.testing.assert_array_equal(got, expected)
    itc("verify", quantized.folder)


@pytest.mark.parametrize("name", MODELS)
def test_converts_unedited(name, tmp_path):
    module, samples = MODELS[name]()
    case = save_case(tmp_path, module, *samples, eval_count=8)
    check_formats(case, case.quantize("--format", ALL_FORMATS), least_db=20)


def test_attention_fits_a_short_accumulator(tmp_path):
    module, samples = MODELS["RotaryDecoder"]()
    case = save_case(tmp_path, module, *samples, eval_count=8)
    check_formats(case, case.quantize("--format", ALL_FORMATS, "--acc-bits", 17), least_db=20)


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


def test_masked_logits_keep_their_precision(tmp_path):
    torch.manual_seed(0)
    logits, is_illegal = torch.randn(72, 8), torch.arange(8) >= torch.randint(3, 9, (72, 1))
    masked = Function(lambda x, y: (x.masked_fill(y, -1e9), (x + y * -1e9).log_softmax(1)))
    case = save_case(tmp_path, masked, logits, is_illegal, eval_count=8)
    is_legal = ~case.inputs[1]
    for expected, got in zip(case.expected, numbered(case.quantize().run(case.eval)), strict=True):
        assert sqnr_db(expected[is_legal], got[is_legal]) > 25
        assert got[~is_legal].max() <= got[is_legal].min()


def test_an_infinite_fill_lies_below_all_values(tmp_path):
    torch.manual_seed(0)
    masked = Function(lambda x, y: (x - 10).masked_fill(y, -torch.inf))
    case = save_case(tmp_path, masked, torch.randn(72, 8), torch.rand(72, 8) < 0.5)
    (got,) = numbered(case.quantize().run(case.eval))
    assert got[case.inputs[1]].max() <= got[~case.inputs[1]].min()


def spectra(x, _):
    spectrum = torch.fft.rfft2(x, norm="ortho")
    rotated = spectrum.conj() * torch.polar(x[..., :4], x[..., 2:]) - x[..., :4]
    frames = torch.stft(x.flatten(1), 16, 6, 12, torch.hann_window(12), return_complex=True)
    return torch.fft.irfft2(rotated + spectrum * 2, s=(6, 6)), torch.fft.fft2(x).imag, frames.abs()


def computed_weights(x, _):
    kernels = x[0, :, None, :3, :2]
    return F.conv2d(x, kernels, stride=2, padding=1, dilation=(1, 2), groups=2), F.conv_transpose2d(
        x, kernels, stride=2
    )


def computed_places(x, places):
    distinct = torch.cat([places[0, :1] % 3, places[0, 1:2] % 3 + 3])
    return (
        x.index_copy(2, distinct, x[:, :, :2] * 2),
        x.index_add(3, places[0], x[..., :3], alpha=2),
        x.index_put((torch.arange(1), places[:, 0] % 2), x[:, 0] + 1),
    )


def folds_and_scans(x, _):
    windows = F.unfold(x, 3, padding=1, stride=2)
    return F.fold(windows, 6, 3, padding=1, stride=2), x.cumprod(2), torch.bucketize(x, torch.tensor([-1.0, 0.5]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", [spectra, computed_weights, computed_places, folds_and_scans])
def test_imports_exactly(function):
    torch.manual_seed(0)
    check_import(Function(function), "export", torch.randn(3, 2, 6, 6), torch.randint(0, 6, (3, 3)))


def test_a_complex_output_is_refused():
    with pytest.raises(Refused, match="view_as_real"):
        check_import(Function(lambda x, y: torch.fft.rfft(x + y)), "export", torch.randn(2, 8), torch.randn(2, 8))
