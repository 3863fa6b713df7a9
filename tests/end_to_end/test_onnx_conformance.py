"""The operator examples that come with the onnx package, which hold the results that the specification demands."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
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
    first = model.graph.input[0]
    model.graph.initializer.append(from_array(np.array(x.shape, np.int64), "own shape"))
    model.graph.node.insert(0, onnx.helper.make_node("Reshape", ["batch", "own shape"], [first.name]))
    first.CopyFrom(onnx.helper.make_tensor_value_info("batch", first.type.tensor_type.elem_type, (1, *x.shape)))
    onnx.save(model, "model.onnx")
    got = import_model("model.onnx", {"batch": x[None]})["outputs"]
    expected = [np.atleast_1d(to_array(onnx.load_tensor(data / f"output_{k}.pb"))) for k in range(len(model.graph.output))]
    assert_same(expected, got, 2e-3 if x.dtype == np.float16 else 2e-4)
