"""torch.save of a whole model of stock modules gives what PyTorch computes, and runs no code from the file."""

import pickle
import warnings
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import itc
from importing import Refused, check_import, import_model
from torch import nn
from torch.nn.utils import prune

IMAGE, SIGNAL, VOLUME, STEPS = (4, 7, 8), (4, 9), (4, 5, 4, 6), (5, 8)
WITHOUT_OPTIONS = (
    "ReLU ReLU6 Hardtanh LeakyReLU PReLU RReLU ELU CELU SELU GELU GLU SiLU Mish Sigmoid LogSigmoid Tanh Hardswish "
    "Hardsigmoid Hardshrink Softshrink Softplus Softsign Tanhshrink Softmax Softmin LogSoftmax Softmax2d Dropout "
    "Dropout2d AlphaDropout Flatten"
)

MODULES = [(f"{name}()", IMAGE) for name in WITHOUT_OPTIONS.split()] + [
    ("ELU(0.3, inplace=True)", SIGNAL),
    ("GELU('tanh')", SIGNAL),
    ("PReLU(4)", SIGNAL),
    ("Threshold(0.1, 2)", SIGNAL),
    ("Softplus(2, 5)", SIGNAL),
    ("Softmax(-1)", SIGNAL),
    ("Linear(9, 3, bias=False)", SIGNAL),
    ("Conv1d(4, 6, 4, padding='same', groups=2)", SIGNAL),
    ("Conv2d(4, 3, (3, 2), 2, (1, 0), (1, 2))", IMAGE),
    ("Conv2d(4, 3, 3, padding=1, padding_mode='reflect')", IMAGE),
    ("Conv2d(4, 3, 2, padding='same', padding_mode='circular')", IMAGE),
    ("Conv3d(4, 2, 2, padding='valid')", VOLUME),
    ("ConvTranspose1d(4, 2, 3, 2, 1, 1)", SIGNAL),
    ("ConvTranspose2d(4, 6, 3, 2, groups=2, dilation=2)", IMAGE),
    ("BatchNorm1d(4, momentum=None)", SIGNAL),
    ("BatchNorm2d(4, affine=False)", IMAGE),
    ("BatchNorm2d(4, track_running_stats=False)", IMAGE),
    ("SyncBatchNorm(4)", IMAGE),
    ("InstanceNorm1d(4, affine=True)", SIGNAL),
    ("InstanceNorm2d(4, track_running_stats=True)", IMAGE),
    ("GroupNorm(2, 4)", IMAGE),
    ("LayerNorm((7, 8), bias=False)", IMAGE),
    ("LayerNorm(torch.Size([8]), eps=np.float32(0.5))", IMAGE),
    ("RMSNorm(8)", IMAGE),
    ("LocalResponseNorm(2, 0.5)", IMAGE),
    ("MaxPool1d(3, 2, 1, ceil_mode=True)", SIGNAL),
    ("MaxPool2d(np.int64(2), dilation=(1, 2))", IMAGE),
    ("MaxPool3d(2)", VOLUME),
    ("AvgPool1d(2)", SIGNAL),
    ("AvgPool2d(3, 2, 1, True, False)", IMAGE),
    ("AvgPool2d(2, divisor_override=3)", IMAGE),
    ("AdaptiveAvgPool1d(1)", SIGNAL),
    ("AdaptiveAvgPool2d((None, 3))", IMAGE),
    ("AdaptiveMaxPool2d(3)", IMAGE),
    ("LPPool2d(2, 3)", IMAGE),
    ("ZeroPad2d((1, 0, 2, -1))", IMAGE),
    ("ConstantPad1d(2, 1.5)", SIGNAL),
    ("ReflectionPad2d(2)", IMAGE),
    ("ReplicationPad1d((0, 3))", SIGNAL),
    ("CircularPad2d(1)", IMAGE),
    ("Upsample(scale_factor=2)", IMAGE),
    ("Upsample(scale_factor=1.7, mode='linear', recompute_scale_factor=True)", SIGNAL),
    ("Upsample(scale_factor=(1.5, 2), mode='bicubic')", IMAGE),
    ("Upsample(size=5, mode='area')", IMAGE),
    ("Upsample(size=(9, 5), mode='nearest-exact')", IMAGE),
    ("UpsamplingBilinear2d(scale_factor=2)", IMAGE),
    ("PixelShuffle(2)", IMAGE),
    ("PixelUnshuffle(2)", (1, 4, 6)),
    ("ChannelShuffle(2)", IMAGE),
    ("Unfold(2, padding=1)", IMAGE),
    ("Unflatten(2, (3, -1))", SIGNAL),
    ("LSTM(8, 3, 2, batch_first=True, bidirectional=True, dropout=0.5)", STEPS),
    ("LSTM(8, 4, proj_size=2, batch_first=True)", STEPS),
    ("GRU(8, 3, bias=False)", STEPS),
    ("RNN(8, 3, nonlinearity='relu', batch_first=True)", STEPS),
    ("LSTMCell(8, 3)", (8,)),
    ("GRUCell(8, 3)", (8,)),
    ("RNNCell(8, 3)", (8,)),
    ("TransformerEncoderLayer(8, 2, 6, activation='gelu', batch_first=True, norm_first=True)", STEPS),
    ("TransformerEncoder(TransformerEncoderLayer(8, 2, 6, activation=SiLU()), 2, LayerNorm(8))", STEPS),
    ("TransformerDecoderLayer(8, 2, 6, batch_first=True, bias=False)", STEPS, (3, 8)),
    ("Transformer(8, 2, 1, 1, 6, batch_first=True)", STEPS, (3, 8)),
    ("MultiheadAttention(8, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=5)", (2, 8), (2, 3), (2, 5)),
    ("MultiheadAttention(8, 4, batch_first=True)", STEPS, (3, 8), (3, 8)),
    ("Bilinear(3, 4, 2)", (3,), (4,)),
    ("CosineSimilarity()", SIGNAL, SIGNAL),
    ("PairwiseDistance()", (6,), (6,)),
]


@pytest.fixture(autouse=True)
def _seeded_and_quiet():
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def trained(module):
    """Defaults of 0 and 1 would hide a parameter that is not read."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if name.endswith("running_var") else tensor.normal_(0, 0.5)
    return module


@pytest.mark.parametrize("case", MODULES, ids=lambda case: case[0])
def test_module_in_train_mode_imports_as_in_eval_mode(case):
    code, *shapes = case
    module = trained(eval(code, {**vars(nn), "torch": torch, "np": np}))
    check_import(module, "pickle", *(torch.randn(2, *shape) for shape in shapes))


@pytest.mark.parametrize("layer", [nn.Embedding(9, 4, 1, max_norm=1.0), nn.EmbeddingBag(9, 4, mode="max")])
def test_embeddings_take_integers(layer):
    check_import(nn.Sequential(layer, nn.Linear(4, 2)), "pickle", torch.randint(9, (3, 5)))


def test_shared_modules_run_each_time_and_keep_their_names():
    shared = nn.Linear(3, 3)
    model = nn.Sequential(OrderedDict(first=shared, block=nn.Sequential(nn.Tanh(), nn.Identity(), shared)))
    layers = check_import(model, "pickle", torch.randn(2, 3))["layers"]["blocks"][0]["nodes"]
    assert [layer["name"] for layer in layers] == ["first", "block.0", "block.2"]


@pytest.mark.parametrize(
    "wrap",
    [lambda layer: prune.l1_unstructured(layer, "weight", 0.5), nn.utils.weight_norm, nn.utils.spectral_norm],
)
def test_weights_that_hooks_compute_are_computed_afresh(wrap):
    check_import(trained(nn.Sequential(wrap(nn.Conv1d(4, 3, 2)))), "pickle", torch.randn(2, *SIGNAL))


@pytest.mark.parametrize("options", [{"_use_new_zipfile_serialization": False}, {"pickle_protocol": 5}])
def test_other_formats_and_a_first_layer_that_gives_the_shape(options):
    torch.save(nn.Sequential(nn.Linear(7, 2)).half(), "model.pt", **options)
    assert import_model("model.pt")["layers"]["inputs"][0]["shape"] == [1, 7]


def test_missing_shape_is_asked_for():
    torch.save(nn.Sequential(nn.Conv2d(3, 2, 3)), "model.pt")
    assert "--input-shape" in itc("inspect", "model.pt", status=2).stderr
    assert "[1, 2, 6, 6]" in itc("inspect", "model.pt", "--input-shape", "3,8,8").stdout


class Linear(nn.Linear):
    """Has the name of a stock module, and other code."""


def double(module, arguments, result):
    return 2 * result


class TouchesFile:
    def __reduce__(self):
        return Path.touch, (Path("touched").resolve(),)


def test_own_classes_and_hooks_are_named():
    torch.save(nn.Sequential(nn.ReLU(), Linear(2, 2)), "own.pt")
    with pytest.raises(Refused, match=r"(?s)test_pickled_modules\.Linear.*torch\.export\.save"):
        import_model("own.pt")
    model = nn.Linear(2, 2)
    model.register_forward_hook(double)
    torch.save(model, "hooked.pt")
    with pytest.raises(Refused, match=r"hooks .*double"):
        import_model("hooked.pt")
    Path("dumped.pkl").write_bytes(pickle.dumps(nn.Linear(2, 2)))
    with pytest.raises(Refused, match=r"pickle\.dump"):
        import_model("dumped.pkl")


def test_no_function_that_the_pickle_names_is_called():
    model = nn.Linear(2, 2)
    model.note = TouchesFile()
    torch.save(model, "model.pt")
    import_model("model.pt")
    assert not Path("touched").exists()


def test_module_that_contains_itself_is_refused():
    model = nn.Sequential(nn.Linear(2, 2))
    model.append(model)
    torch.save(model, "model.pt")
    with pytest.raises(Refused, match="nested deeper"):
        import_model("model.pt")
