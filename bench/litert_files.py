"""Writes the zoo's models as .tflite files, in float and int8, since LiteRT's package holds no converter.

Each choice favours LiteRT: its input is NHWC and already normalized, BatchNorm, ReLU and padding are fused, and every
operator is one that XNNPACK takes.
"""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema

TYPES = {"float32": schema.TensorType.FLOAT32, "int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}
OPTIONS = {"CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "DepthwiseConv2D", "FULLY_CONNECTED": "FullyConnected"}
OPTIONS |= {"ADD": "Add", "PAD": "Pad", "MEAN": "Reducer"}


@dataclass
class Activation:
    index: int
    scale: float
    zero_point: int


def kind(node: torch.fx.Node) -> str:
    return str(node.target).removeprefix("aten.").split(".")[0].rstrip("_")


def channels_last(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor).detach().numpy()


class Writer:
    def __init__(self, module: torch.fx.GraphModule, samples: torch.Tensor, quantized: bool) -> None:
        interpreter = torch.fx.Interpreter(module, garbage_collect_values=False)
        with torch.no_grad():
            interpreter.run(samples)
        self.values: dict[Any, Any] = interpreter.env
        self.quantized = quantized
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])
        self.written: dict[Any, Activation] = {}
        self.input = np.zeros(0)

    def tensor(self, data: np.ndarray, constant: bool, scale: Any = None, zero_point: int = 0, axis: int = 0) -> int:
        tensor = schema.TensorT(shape=list(data.shape), type=TYPES[data.dtype.name])
        if constant:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        if self.quantized and scale is not None:
            scales = np.ravel(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def activation(self, values: torch.Tensor, like: Activation | None = None) -> Activation:
        low, high = min(float(values.min()), 0), max(float(values.max()), 1e-6)
        scale = like.scale if like else (high - low) / 255
        zero_point = like.zero_point if like else round(-low / scale) - 128
        data: np.ndarray = channels_last(values[:1]).astype(np.int8 if self.quantized else np.float32)
        return Activation(self.tensor(data, False, scale, zero_point), scale, zero_point)

    def operator(self, name: str, inputs: list[int], output: Activation, **options: Any) -> Activation:
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, [output.index])
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{OPTIONS[name]}Options")
        operator.builtinOptions = getattr(schema, f"{OPTIONS[name]}OptionsT")(**options)
        self.graph.operators.append(operator)
        return output

    def read(self, node: Any) -> Activation:
        """Writes the operators behind a node, if they are not written yet."""
        if node not in self.written:
            self.written[node] = self.write(node)
        return self.written[node]

    def write(self, node: Any) -> Activation:
        values, source = self.values[node], node.args[0] if node.args else None
        if node.op == "placeholder" or kind(node) == "div":
            self.input = channels_last(values[:1])
            x = self.activation(values)
            self.graph.inputs = [x.index]
            return x
        if kind(node) in ("dropout", "flatten"):
            return self.read(source)
        if kind(node).endswith("avg_pool2d"):
            axes = self.tensor(np.array([1, 2], np.int32), True)
            return self.operator("MEAN", [self.read(source).index, axes], self.activation(values.flatten(1)))
        if kind(node) == "pad":
            return self.pad(self.read(source), self.values[source], node.args[1])
        if kind(node) == "slice":
            while source is not None and kind(source) == "slice":
                source = source.args[0]
            x, ones = self.read(source), np.ones((1, 1, 1, values.shape[1]), np.float32)
            inputs = [x.index, *self.weights(x, ones, 0 * ones.ravel(), axis=3)]
            options = {"strideW": 2, "strideH": 2, "depthMultiplier": 1, "padding": schema.Padding.VALID}
            return self.operator("DEPTHWISE_CONV_2D", inputs, self.activation(values), **options)
        has_relu = kind(node) == "relu"
        fused = {"fusedActivationFunction": schema.ActivationFunctionType.RELU if has_relu else 0}
        node = source if has_relu else node
        if kind(node) == "add":
            return self.operator("ADD", [self.read(x).index for x in node.args], self.activation(values), **fused)
        return self.layer(node, self.activation(values), fused)

    def pad(self, x: Activation, values: torch.Tensor, pads: list[int]) -> Activation:
        columns, rows, channels = ([*pads, 0, 0][first : first + 2] for first in (0, 2, 4))
        amounts = self.tensor(np.array([[0, 0], rows, columns, channels], np.int32), True)
        return self.operator("PAD", [x.index, amounts], self.activation(torch.nn.functional.pad(values, pads), x))

    def weights(self, x: Activation, weight: np.ndarray, bias: np.ndarray, axis: int) -> list[int]:
        if not self.quantized:
            return [self.tensor(weight, True), self.tensor(bias, True)]
        largest = np.abs(weight).max(tuple(k for k in range(weight.ndim) if k != axis), keepdims=True)
        scale = np.maximum(largest / 127, (np.abs(bias).reshape(largest.shape) + 1e-3) / x.scale / 2**24)
        bias_scale = scale.ravel() * np.float32(x.scale)
        return [
            self.tensor(np.round(weight / scale).astype(np.int8), True, scale, axis=axis),
            self.tensor(np.round(bias / bias_scale).astype(np.int32), True, bias_scale),
        ]

    def arguments(self, node: Any) -> dict[str, Any]:
        named = node.normalized_arguments(None, normalize_to_only_use_kwargs=True).kwargs
        return {key: self.values[arg] if isinstance(arg, torch.fx.Node) else arg for key, arg in named.items()}

    def layer(self, node: Any, y: Activation, options: dict[str, Any]) -> Activation:
        norm = self.arguments(node) if kind(node) == "batch_norm" else None
        node = node.args[0] if norm else node
        source, layer = node.args[0], self.arguments(node)
        weight, bias = layer["weight"], layer["bias"]
        bias = torch.zeros(len(weight)) if bias is None else bias
        if norm:
            gain = norm["weight"] / (norm["running_var"] + norm["eps"]).sqrt()
            weight, bias = (
                (weight.movedim(0, -1) * gain).movedim(-1, 0),
                (bias - norm["running_mean"]) * gain + norm["bias"],
            )
        weight, bias = channels_last(weight), channels_last(bias)
        if kind(node) == "linear":
            x = self.read(source)
            return self.operator("FULLY_CONNECTED", [x.index, *self.weights(x, weight, bias, 0)], y, **options)

        # The zoo spells out TensorFlow's "same" padding where it is uneven. PyTorch's differs from it under a stride.
        rows, columns = layer["padding"]
        options |= {"strideH": layer["stride"][0], "strideW": layer["stride"][1], "padding": schema.Padding.SAME}
        x = self.read(source.args[0] if kind(source) == "pad" else source)
        if max(layer["stride"]) > 1 and rows + columns > 0:
            x = self.pad(x, self.values[source], [columns, columns, rows, rows])
            options["padding"] = schema.Padding.VALID
        if layer["groups"] == 1:
            return self.operator("CONV_2D", [x.index, *self.weights(x, weight, bias, 0)], y, **options)
        inputs = [x.index, *self.weights(x, weight.transpose(3, 1, 2, 0), bias, 3)]
        return self.operator("DEPTHWISE_CONV_2D", inputs, y, depthMultiplier=1, **options)


def convert(module: torch.fx.GraphModule, samples: np.ndarray, quantized: bool) -> tuple[bytes, np.ndarray]:
    """The file, and the first sample as it takes it."""
    writer = Writer(module, torch.from_numpy(samples), quantized)
    writer.graph.outputs = [writer.read(module.graph.output_node().all_input_nodes[0]).index]
    builder = flatbuffers.Builder()
    builder.Finish(writer.model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), writer.input


def trivial() -> bytes:
    """A file with next to nothing to compute, for measuring what a call costs."""
    layer = torch.export.export(torch.nn.Linear(1, 1), (torch.ones(1, 1),)).module()
    return convert(layer, np.ones((1, 1), np.float32), False)[0]
