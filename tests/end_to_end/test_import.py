"""Each kind of model file gives a graph that computes what PyTorch does, and that `inspect` shows as it was written."""

import json

import pytest
import torch
import torch.nn.functional as F
from harness import itc, save_case
from importing import Refused, assert_same, check_import, import_model, results_of, save
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class Formula(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 4, (3, 2), 2, (1, 0), bias=False), nn.BatchNorm2d(4, 1e-3, 0.2), nn.ReLU()
        )
        self.pools = nn.Sequential(nn.MaxPool2d(2, 1), nn.AvgPool2d(3, 1, 1), nn.AdaptiveAvgPool2d((2, 1)))
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.25), nn.Linear(8, 5))
        self.stem[1].running_mean.normal_()

    def forward(self, image):
        return self.head(self.pools(self.stem(image)))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(11, 8, padding_idx=2, scale_grad_by_freq=True)
        self.attention = nn.MultiheadAttention(8, 2, 0.25, add_bias_kv=True, add_zero_attn=True, batch_first=True)
        self.tail = nn.Sequential(nn.LayerNorm(8, 1e-3), nn.GELU("tanh"), nn.SiLU(), nn.Mish())

    def forward(self, tokens):
        x = self.words(tokens)
        return self.tail(self.attention(x, x, x)[0])


def listed(imported):
    return [(node["id"], node["op"], node["params"]) for node in imported["layers"]["blocks"][0]["nodes"]]


@pytest.mark.parametrize("kind", ["export", "trace", "script", "pickle"])
def test_layers_are_listed_before_folding(kind):
    model = Network().eval()
    if kind == "pickle":
        stock = nn.Sequential()
        for name, child in model.named_children():
            stock.add_module(name, child)
        model = stock
    window = {"kernel_size": [3, 2], "stride": [2, 2], "padding": [1, 0]}
    assert listed(check_import(model, kind, torch.randn(2, 3, 8, 8))) == [
        ("stem_0", "Conv2d", {"in_channels": 3, "out_channels": 4, **window, "groups": 1, "bias": False}),
        ("stem_1", "BatchNorm2d", {"num_features": 4, "eps": 1e-3, "momentum": 0.2}),
        ("stem_2", "ReLU", {}),
        ("pools_0", "MaxPool2d", {"kernel_size": [2, 2], "stride": [1, 1], "padding": [0, 0]}),
        ("pools_1", "AvgPool2d", {"kernel_size": [3, 3], "stride": [1, 1], "padding": [1, 1]}),
        ("pools_2", "AdaptiveAvgPool2d", {"output_size": [2, 1]}),
        ("head_0", "Flatten", {"start_dim": 1, "end_dim": -1}),
        ("head_1", "Dropout", {"p": 0.25}),
        ("head_2", "Linear", {"in": 8, "out": 5}),
    ]


@pytest.mark.parametrize("kind", ["export", "trace", "script"])
def test_attention_is_one_layer_with_what_the_file_holds(kind):
    def scripted(value):
        return value if kind == "script" else None

    table = {"num_embeddings": 11, "embedding_dim": 8, "padding_idx": 2, "max_norm": None, "norm_type": scripted(2)}
    options = {"dropout": scripted(0.25), "bias": True, "add_bias_kv": True, "add_zero_attn": True}
    assert listed(check_import(Encoder().eval(), kind, torch.randint(11, (2, 5)))) == [
        ("words", "Embedding", {**table, "scale_grad_by_freq": True, "sparse": False}),
        ("attention", "MultiheadAttention", {"embed_dim": 8, "num_heads": 2, **options, "kdim": 8, "vdim": 8}),
        ("tail_0", "LayerNorm", {"normalized_shape": [8], "eps": 1e-3, "elementwise_affine": True}),
        ("tail_1", "GELU", {"approximate": "tanh"}),
        ("tail_2", "SiLU", {}),
        ("tail_3", "Mish", {}),
    ]


def test_inspect_writes_the_model_with_real_edges():
    save(Network().eval(), "export", (torch.randn(1, 3, 8, 8),), "net.pt2")
    model = json.loads(itc("inspect", "net.pt2", "--json").stdout)
    assert [model[key] for key in ("version", "kind", "name", "framework")] == ["itc-v0.1", "model", "net", "pytorch"]
    assert model["inputs"] == [{"name": "image", "dtype": "float32", "shape": [1, 3, 8, 8]}]
    (block,) = model["blocks"]
    assert block["id"] == "main"
    assert [node["inputs"] for node in block["nodes"]] + [model["outputs"]] == [model["inputs"]] + [
        node["outputs"] for node in block["nodes"]
    ]


@pytest.mark.parametrize("kind", ["export", "decomposed", "trace", "freeze", "onnx"])
def test_batch_of_the_example_becomes_one(kind):
    model, samples = Network().eval(), torch.randn(3, 3, 9, 8)
    imported = import_model(save(model, kind, (samples,)), {"x": samples.numpy()})
    assert imported["layers"]["inputs"][0]["shape"] == [1, 3, 9, 8]
    assert_same(results_of(model, [samples]), imported["outputs"])


@pytest.mark.parametrize("kind", ["export", "trace", "script"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_train_mode_and_other_precisions(kind, dtype):
    samples = torch.randn(2, 3, 8, 8)
    path = save(model := Network().to(dtype), kind, (samples[:1].to(dtype),))
    imported = import_model(path, {"x": samples.numpy()})
    assert_same(results_of(model.float().eval(), [samples]), imported["outputs"])


@pytest.mark.parametrize("kind", ["export", "trace"])
def test_view_that_needs_the_layout_of_the_example(kind):
    model = Formula(lambda x: x.permute(0, 2, 3, 1).view(1, -1))
    samples = torch.randn(2, 3, 4, 5)
    path = save(model, kind, (samples[:1].contiguous(memory_format=torch.channels_last),))
    assert_same([samples.permute(0, 2, 3, 1).flatten(1).numpy()], import_model(path, {"x": samples.numpy()})["outputs"])


def write_through_views(x):
    y = x.clone()
    y[:, 1:3].mul_(2)
    y.transpose(2, 3)[:, :, 0] = x[:, :, :, 1]
    y[y > 1] = 0.5
    return y


FORMULAS = {
    "arithmetic": lambda x: (2 - x) * x[:, :1] / (x.abs() + 1) + torch.maximum(x, x.flip(3)) ** 2,
    "functions": lambda x: torch.cat([x.sin(), x.cos(), x.exp(), (x * x + 1).log(), (x * x + 1).rsqrt(), x.erf()], 1),
    "activations": lambda x: F.elu(x) + F.hardswish(x) + F.softplus(x) + F.leaky_relu(x, 0.2) + F.hardsigmoid(x),
    "reductions": lambda x: (x.sum((1, 2)), x.mean(3), x.amax(2), x.var(1), x.logsumexp(2), x.argmax(1), x.norm(dim=1)),
    "ranks": lambda x: (*x.topk(2), x.cumsum(2), x.log_softmax(1), x.softmax(2)),
    "shapes": lambda x: torch.stack(x.permute(0, 2, 1, 3).chunk(2, 2), 1)[..., 1::2].repeat(1, 1, 2, 1, 1).roll(1, 2),
    "padding": lambda x: [F.pad(x, (1, 2, 2, 0), mode) for mode in ("constant", "reflect", "replicate", "circular")],
    "resizing": lambda x: [F.interpolate(x, size=(9, 4), mode=mode) for mode in ("nearest", "bilinear", "bicubic")],
    "pooling": lambda x: (F.max_pool2d(x, 3, 2, 1, ceil_mode=True), F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)),
    "products": lambda x: (x @ x.transpose(2, 3), torch.einsum("bchw,bdhw->bcd", x, x)),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "norms": lambda x: F.group_norm(x, 2) + F.instance_norm(x) + F.layer_norm(x, (6,)) + F.normalize(x),
    "masks": lambda x: torch.where((x > 0) & (x < 1), x, -x).masked_fill(x < -1, 3).tril(),
    "gathers": lambda x: (x.gather(1, x.argmax(1, True)), x[:, [2, 0]], F.pixel_shuffle(x, 2)),
    "writes": write_through_views,
    "selection": lambda x: x.flatten()[x.flatten() > 0] * 2,
}


@pytest.mark.parametrize("kind", ["export", "trace", "onnx"])
@pytest.mark.parametrize("name", FORMULAS)
def test_operators(name, kind):
    if (name, kind) == ("writes", "onnx"):
        pytest.skip("PyTorch's ONNX exporter loses writes through views")
    check_import(Formula(FORMULAS[name]).eval(), kind, torch.randn(2, 4, 5, 6))


@pytest.mark.parametrize("kind", ["export", "trace", "script", "onnx"])
@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
def test_recurrent_layers_stay_loops(layer, kind):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = layer(3, 4, 2, batch_first=True, bidirectional=True)

        def forward(self, x):
            return self.layer(x)

    nodes = check_import(Model().eval(), kind, torch.randn(2, 20, 3))["nodes"]
    assert [node["op"] for node in nodes].count("Recurrent") == 4


@pytest.mark.parametrize("kind", ["export", "trace"])
def test_all_unsupported_operators_are_named_with_their_layers(kind):
    model = nn.Sequential(Formula(torch.lgamma), nn.ReLU(), Formula(torch.digamma))
    with pytest.raises(Refused, match=r'(?s)digamma in "2".*lgamma in "0"'):
        import_model(save(model, kind, (torch.rand(1, 3),)))


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


def test_branch_on_data_is_never_baked_in():
    with pytest.raises(Refused, match="cannot branch"):
        import_model(save(Branching(), "script", ()), {"x": torch.randn(2, 3).numpy()})


class Masked(nn.Module):
    def forward(self, x, mask: torch.Tensor | None = None, gain: float = 2.0):
        return gain * (x if mask is None else x * mask)


def test_optional_argument_is_an_input_if_the_samples_have_it():
    check_import(Masked(), "script", torch.randn(2, 3))
    check_import(Masked(), "script", torch.randn(2, 3), torch.randn(2, 3))


def halve_input(module, arguments: tuple[torch.Tensor]) -> torch.Tensor:
    return arguments[0] / 2


def negate_output(module, arguments: tuple[torch.Tensor], result: torch.Tensor) -> torch.Tensor:
    return -result


def test_scripted_hooks_of_the_outermost_module_run():
    model = nn.Linear(3, 2)
    model.register_forward_pre_hook(halve_input)
    model.register_forward_hook(negate_output)
    check_import(model, "script", torch.randn(2, 3))


@pytest.mark.parametrize("kind", ["export", "trace", "onnx"])
def test_prepare_qat_keeps_its_scales(kind, tmp_path):
    from torch.ao import quantization as qat

    model = nn.Sequential(qat.QuantStub(), nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3))
    model.qconfig = qat.get_default_qat_qconfig("x86", version=0 if kind == "onnx" else 1)
    samples = torch.randn(48, 3, 4, 4)
    model = qat.prepare_qat(model.train())
    model(samples)
    model.apply(qat.disable_observer).eval()
    fakes = [module for module in model.modules() if isinstance(module, qat.FakeQuantize)]
    nodes = check_import(model, kind, samples[:2])["nodes"]
    kept = [node["trained"][0] for node in nodes if "trained" in node]
    assert kept == [fake.scale.tolist() for fake in fakes]

    if kind == "trace":
        case = save_case(tmp_path / "case", model, samples, kind=kind)
        # Integer biases may move a value across a rounding boundary.
        steps = (case.quantize().run(case.eval)["output0"] - case.expected[0]) / kept[-1][0]
        assert set(steps.round(3).flat) <= {-1, 0, 1}
