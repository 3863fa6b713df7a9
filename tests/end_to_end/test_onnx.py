"""What other tools see in the QDQ file and the arrays header."""

import re
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from harness import itc, numbered, onnx_session, run_onnx, save_case, sqnr_db
from torch import nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([90.0, 120.0, 160.0]).view(3, 1, 1))
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.inner = nn.Conv2d(8, 8, 3, padding=1)
        self.head = nn.Linear(8, 5)

    def forward(self, pixels):
        x = self.stem((pixels - self.mean) / 64).relu()
        x = nn.functional.max_pool2d((x + self.inner(x)).relu(), 2)
        return self.head(x.mean((2, 3)))


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(20, 6)
        self.gru = nn.GRU(6, 4, batch_first=True)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.norm = nn.LayerNorm(4)

    def forward(self, output0):
        x = self.lstm(self.gru(self.table(output0))[0])[0]
        return nn.functional.gelu(self.norm(x)).softmax(-1)


@pytest.fixture(scope="module")
def residual(tmp_path_factory):
    torch.manual_seed(0)
    module = Residual()
    return module, save_case(tmp_path_factory.mktemp("residual"), module, torch.randint(256, (64, 3, 6, 6)).float())


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def read_arrays(folder):
    found = re.findall(
        r"^const (\w+) model_(\w+)\[\] = \{(.*?)\};", (folder / "model_arrays.h").read_text(), re.S | re.M
    )
    types = {"float": "float32"}
    return {name: np.array(text.split(","), types.get(kind, kind[:-2])) for kind, name, text in found}


def onnx_weights(path):
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    writers = {node.output[0]: node for node in graph.node}

    def source(name):
        return constants[name] if name in constants else source(writers[name].input[0])

    return [source(node.input[1]) for node in graph.node if node.op_type in ("Conv", "Gemm")]


@pytest.mark.parametrize("options", ["--narrow", "--narrow-acts", "--bits 4"])
def test_onnx_runtime_fuses_it_into_integer_kernels(residual, options, tmp_path):
    path = (
        residual[1].quantize("--format", "onnx", "--strict-bits", "--min-sqnr", 0, *options.split()).folder
        / "model.onnx"
    )
    onnx_session(path, optimized=tmp_path / "fused.onnx")
    fused = operators(tmp_path / "fused.onnx")
    assert (fused["QLinearConv"], fused["QLinearAdd"], fused["QGemm"]) == (2, 1, 1), fused
    assert onnx.load(path).opset_import[0].version == 13
    if options == "--narrow":
        assert not {"Clip", "Relu"} & operators(path).keys()


RUN_EACH = """
import sys, numpy, onnxruntime
pixels = numpy.load(sys.argv[1])["pixels"]
for folder in sys.argv[2:]:
    numpy.save(folder, onnxruntime.InferenceSession(folder + "/model.onnx").run(None, {"pixels": pixels})[0])
"""


def test_products_do_not_saturate_without_vnni(residual):
    case = residual[1]
    variants = {"usual": [], "symmetric": ["--symmetric"], "vnni": ["--target", "x86-avx512"]}
    results = {name: case.quantize("--format", "onnx", *options, out=name) for name, options in variants.items()}
    subprocess.run(["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN_EACH, case.eval, *variants], check=True)
    db = {name: sqnr_db(result.run(case.eval)["output0"], np.load(f"{name}.npy")) for name, result in results.items()}
    assert min(db["usual"], db["symmetric"]) > 45
    assert db["vnni"] < 35, "these samples do not make the plain form saturate"


def test_the_file_imports_again_with_its_weights(residual):
    case = residual[1]
    first = case.quantize("--format", "onnx,arrays").folder
    itc(first / "model.onnx", "--calib", case.calib, "--name", "model", "-o", "again")
    for ours, again in zip(onnx_weights(first / "model.onnx"), onnx_weights("again/model.onnx"), strict=True):
        np.testing.assert_array_equal(ours, again)


def test_each_channel_keeps_its_own_border(residual):
    case = residual[1]
    result = case.quantize("--format", "onnx,arrays")
    assert len(set(read_arrays(result.folder)["stem_pad_value"])) == 3
    assert sqnr_db(numbered(result.run(case.eval))[0], run_onnx(result.folder / "model.onnx", case.inputs)[0]) > 45


@pytest.mark.parametrize("bits", [3, 8, 11])
def test_the_arrays_hold_the_weights_of_the_onnx_file(residual, bits):
    folder = (
        residual[1]
        .quantize("--format", "onnx,arrays", "--weight-bits", bits, "--narrow", "--strict-bits", status=None)
        .folder
    )
    arrays = read_arrays(folder)
    for layer, weights in zip(["stem", "inner", "head"], onnx_weights(folder / "model.onnx"), strict=True):
        assert arrays[f"{layer}_weight"].dtype == weights.dtype == (np.int8 if bits <= 8 else np.int16)
        np.testing.assert_array_equal(arrays[f"{layer}_weight"].reshape(arrays[f"{layer}_weight_shape"]), weights)
        assert np.abs(weights).max() == 2 ** (bits - 1) - 1


def test_a_kernel_written_from_the_arrays_gives_the_interpreters_bits(tmp_path):
    torch.manual_seed(0)
    case = save_case(tmp_path, nn.Sequential(nn.Conv1d(3, 4, 3, stride=2), nn.ReLU()), torch.randn(64, 3, 9))
    result = case.quantize("--format", "arrays")
    raw = result.run(case.eval, "--raw")
    a = {name[2:]: array.astype(np.int64) for name, array in read_arrays(result.folder).items() if name[:2] == "0_"}
    x = torch.tensor(raw["input0"] - a["input_zero_point"]).double()
    weight = torch.tensor(a["weight"].reshape(a["weight_shape"])).double()
    sums = nn.functional.conv1d(x, weight, stride=a["stride"].item()).long().numpy() + a["bias"][:, None]
    y = ((sums * a["multiplier"][:, None] + ((1 << a["shift"]) >> 1)) >> a["shift"]) + a["output_zero_point"]
    np.testing.assert_array_equal(y.clip(*a["output_range"]), raw["output0"])


def test_without_samples_only_the_weights_are_integers(residual, tmp_path):
    module, case = residual
    itc(case.model, "--name", "model", "-o", "out")
    assert operators("out/model.onnx")["QuantizeLinear"] == 0
    assert sqnr_db(case.expected[0], run_onnx("out/model.onnx", case.inputs, batched=True)[0]) > 35
    arrays = read_arrays(tmp_path / "out")
    np.testing.assert_array_equal(arrays["head_weight"], onnx_weights("out/model.onnx")[2].ravel())
    assert sqnr_db(module.head.bias.detach(), arrays["head_bias"]) > 30


def test_large_operators_stay_recognizable_and_keep_their_weights(tmp_path):
    torch.manual_seed(0)
    module = Words()
    case = save_case(tmp_path, module, torch.randint(20, (64, 5)))
    folder = case.quantize("--format", "onnx,arrays", "--effort", "fast").folder
    assert {"GRU", "LSTM", "LayerNormalization", "Gelu", "Softmax"} <= operators(folder / "model.onnx").keys()
    assert sqnr_db(case.expected[0], run_onnx(folder / "model.onnx", case.inputs)[0]) > 20
    a = read_arrays(folder)
    table = (a["table_weight"].astype(int) - a["table_weight_zero_point"]) * a["table_weight_scale"]
    assert sqnr_db(module.table.weight.detach().flatten(), table) > 30
    hidden = a["gru_hidden_weight"].reshape(a["gru_hidden_weight_shape"]) * a["gru_hidden_weight_scale"][:, None]
    assert sqnr_db(module.gru.weight_hh_l0.detach(), hidden) > 30
