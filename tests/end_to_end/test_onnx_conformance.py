"""The operator examples that come with the onnx package, which hold the results that the specification demands."""

import re
from pathlib import Path

import numpy as np
import onnx
from harness import ROOT
from importing import Refused, assert_same, import_model
from onnx.numpy_helper import from_array, to_array

EXAMPLES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def check_example(folder):
    """The first input stays one, and the others become constants, as the weights and shapes of a real model are."""
    model = onnx.load(folder / "model.onnx")
    data = folder / "test_data_set_0"
    for k, port in list(enumerate(model.graph.input))[1:]:
        tensor = onnx.load_tensor(data / f"input_{k}.pb")
        tensor.name = port.name
        model.graph.initializer.append(tensor)
    # A batch axis in front keeps the example's own first axis from being taken for one.
    x = to_array(onnx.load_tensor(data / "input_0.pb"))
    if not np.isfinite(x).all():
        return  # Such samples are refused.
    first = model.graph.input[0]
    model.graph.initializer.append(from_array(np.array(x.shape, np.int64), "own shape"))
    model.graph.node.insert(0, onnx.helper.make_node("Reshape", ["batch", "own shape"], [first.name]))
    first.CopyFrom(onnx.helper.make_tensor_value_info("batch", first.type.tensor_type.elem_type, (1, *x.shape)))
    onnx.save(model, "model.onnx")
    got = import_model("model.onnx", {"batch": x[None]})["outputs"]
    expected = [
        np.atleast_1d(to_array(onnx.load_tensor(data / f"output_{k}.pb"))) for k in range(len(model.graph.output))
    ]
    assert_same(expected, got, 2e-3 if x.dtype == np.float16 else 2e-4)


# Refused: types and variants that docs/operators.md rules out, shapes or branches taken from the input, empty tensors.
REFUSED = (
    "FLOAT[48]|INT[24]|dequantizelinear_u?int[24]|BFLOAT16|float4e2m1|e[45]m[23]|string|softcap|qk_matmul|nonpad|padded_kv|training_mode|argmax_2d|"
    "peephole|antialias|tf_crop|empty_set|zero_size|allowzero|tri[lu]_zero|start_(greater|out)|reduction_m|scatternd_[am]|"
    "^test_(bitwise|constantofshape|range|if|loop|nonzero|unique|pow|not_|sub_uint8|(div|mod)_.*int|mod_broadcast)"
)
# Dropout is always off; and aligned corners use the rounded output size, as in PyTorch and ONNX Runtime.
DIFFERENT = "training_dropout|downsample_scales_.*_align_corners"


def documented_operators():
    text = (ROOT / "docs" / "operators.md").read_text()
    return set(re.findall(r"`([\w.]+)`", text.split("## ONNX operators")[1].split("\n\n")[1]))


def examples():
    operators = documented_operators()
    for folder in sorted(EXAMPLES.iterdir()):
        if re.search(f"expanded|{REFUSED}|{DIFFERENT}", folder.name):
            continue
        graph = onnx.load(folder / "model.onnx").graph
        takes_tensors = graph.input and all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output])
        if takes_tensors and all(node.op_type in operators for node in graph.node):
            yield folder


def test_every_example_of_a_documented_operator():
    failures = {}
    folders = list(examples())
    assert len(folders) > 700
    for folder in folders:
        try:
            check_example(folder)
        except (AssertionError, Refused) as error:
            failures[folder.name] = str(error)
    assert not failures
