"""Every family of operators, from PyTorch through the interpreter, both ONNX files, the arrays and the C."""

import subprocess

import numpy as np
import onnx
import pytest
import torch
from harness import ALL_FORMATS, itc, numbered, run_onnx, save_case, sqnr_db
from torch import nn
from torch.nn import functional as F


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.5, -0.3, 1.0]).view(3, 1, 1))
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6())
        self.depthwise = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8, padding_mode="reflect")
        self.up = nn.ConvTranspose2d(8, 4, 2, stride=2)
        self.line = nn.Conv1d(8, 6, 5, stride=2, groups=2)
        self.head = nn.Linear(16, 5)

    def forward(self, image):
        x = self.stem((image - self.mean) / 2)
        x = x + F.hardswish(self.depthwise(x))
        small = F.max_pool2d(x, 3, 2, 1)
        pooled = torch.cat([small.amax((2, 3)), F.adaptive_avg_pool2d(x, 1).flatten(1)], 1)
        resized = F.interpolate(F.avg_pool2d(x, 2), scale_factor=2, mode="bilinear")
        return self.head(pooled), self.up(small), F.pixel_shuffle(resized, 2), self.line(small.flatten(2))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(40, 16)
        self.start = nn.Parameter(torch.randn(1, 1, 16))
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)
        self.norm, self.rms, self.groups = nn.LayerNorm(16), nn.RMSNorm(16), nn.GroupNorm(2, 8)
        self.mlp = nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.Linear(24, 16))

    def forward(self, tokens, padding):
        x = torch.cat([self.start.expand(len(tokens), -1, -1), self.embedding(tokens)], 1)
        y = self.norm(x)
        x = x + self.attention(y, y, y, key_padding_mask=F.pad(padding, (1, 0)))[0]
        x = x + self.mlp(self.rms(x))
        causal = F.scaled_dot_product_attention(y, y, x, is_causal=True)
        return self.groups(x), causal, torch.einsum("bij,bkj->bik", y, x).log_softmax(-1)


class Recurrences(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 7, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(14, 6, batch_first=True)

    def forward(self, frames):
        sequence, (_, cell) = self.lstm(frames)
        return self.gru(sequence)[0], cell.transpose(0, 1)


class Elementwise(nn.Module):
    def __init__(self):
        super().__init__()
        self.prelu = nn.PReLU(4)

    def forward(self, a, b):
        positive = b.abs() + 1
        smooth = [F.elu, F.silu, F.mish, F.softplus, F.hardsigmoid, F.leaky_relu, torch.tanh, torch.sin, self.prelu]
        return (
            *(function(a) for function in smooth),
            *(function(positive) for function in [torch.log, torch.sqrt, torch.rsqrt, torch.reciprocal]),
            a / positive - a * b[:, :1],
            torch.where(a > b, a, b).roll(2, -1)[..., ::2],
            a.softmax(1).sum(-1).cumsum(1),
        )


class DataDependent(nn.Module):
    def forward(self, x, labels):
        chosen = labels > 2
        distinct, inverse, counts = labels.unique(return_inverse=True, return_counts=True)
        scaled = x * labels.max().item()
        return x[0][chosen[0]], chosen.nonzero(), distinct, inverse, counts, scaled, labels.argmax(1), chosen


FAMILIES = {
    Convolutions: lambda: [torch.randn(80, 3, 8, 8)],
    Transformer: lambda: [torch.randint(40, (80, 7)), torch.rand(80, 7) < 0.3],
    Recurrences: lambda: [torch.randn(80, 6, 5)],
    Elementwise: lambda: [torch.rand(80, 4, 9) * 6 - 3, torch.rand(80, 4, 9) * 6 - 3],
    DataDependent: lambda: [torch.rand(80, 10, 3) * 2 - 1, torch.randint(6, (80, 10))],
}

# Each with the SQNR that it must reach: about 6 dB a bit, less what these depths lose.
OPTIONS = {
    "--bits 8 --narrow": 22,
    "--bits 16 --symmetric --granularity tensor": 45,
    "--bits 6 --narrow-acts --strict-bits": 10,
}


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda family: family.__name__)
def case(request, tmp_path_factory):
    torch.manual_seed(0)
    return save_case(tmp_path_factory.mktemp("case"), request.param(), *FAMILIES[request.param]())


def assert_close(expected, got, decibels):
    for k, (want, have) in enumerate(zip(expected, got, strict=True)):
        assert want.dtype == have.dtype, k
        if want.dtype.kind == "f":
            assert sqnr_db(want, have) >= decibels, k
        else:
            np.testing.assert_array_equal(want, have)


@pytest.mark.parametrize("options", OPTIONS)
def test_every_format_holds_the_model(case, options):
    result = case.quantize("--format", ALL_FORMATS, "--effort", "fast", *options.split())
    assert_close(case.expected, numbered(result.run(case.eval)), OPTIONS[options])
    assert_close(case.expected, run_onnx(result.folder / "model.onnx", case.inputs), OPTIONS[options])

    raw = result.run(case.eval, "--raw")
    assert_close(numbered(raw), run_onnx(result.folder / "model.int.onnx", numbered(raw, "input")), np.inf)
    graph = onnx.shape_inference.infer_shapes(onnx.load(result.folder / "model.int.onnx")).graph
    types = {value.type.tensor_type.elem_type for value in graph.value_info} | {t.data_type for t in graph.initializer}
    assert all(onnx.helper.tensor_dtype_to_np_dtype(code).kind in "iub" for code in types)

    itc("verify", result.folder, "--input", case.eval)
    header = result.folder / "model_arrays.h"
    subprocess.run(["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-xc", header], check=True)


def test_the_batch_is_dynamic_unless_sizes_depend_on_the_data(case):
    path = case.quantize("--effort", "fast", "--format", "onnx").folder / "model.onnx"
    inputs = onnx.load(path).graph.input
    first = inputs[0].type.tensor_type.shape.dim[0]
    assert [port.name for port in inputs] == list(np.load(case.eval))
    if inputs[-1].name == "labels":
        assert first.dim_value == 1
    else:
        assert first.dim_param == "batch"
        assert_close(run_onnx(path, case.inputs), run_onnx(path, case.inputs, batched=True), 45)
