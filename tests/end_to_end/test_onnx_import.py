"""ONNX files as models: float ones against ONNX Runtime, and trained quantizers with their scales kept."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from harness import itc, onnx_session, run_onnx
from importing import Refused, assert_same, import_model
from onnx.numpy_helper import from_array

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def write(text, opset=18, path="model.onnx", **constants):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1, "qonnx.custom_op.general" : 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(from_array(np.asarray(array), name) for name, array in constants.items())
    onnx.save(model, path)
    return path


def check(path, samples):
    imported = import_model(path, {"x": samples})
    assert_same(run_onnx(path, [samples]), imported["outputs"])
    return imported


IMAGE_NODES = {
    "conv": 'Conv<auto_pad="SAME_LOWER", strides=[2, 1]>(x, w)',
    "transposed": "ConvTranspose<strides=[2, 2], pads=[0, 1, 2, 0], output_padding=[1, 0]>(x, w, b)",
    "max": "MaxPool<kernel_shape=[2, 2], pads=[0, 0, 1, 1]>(x)",
    "max_same": 'MaxPool<kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER">(x)',
    "average": "AveragePool<kernel_shape=[3, 2], pads=[2, 0, 0, 1]>(x)",
    "counted": "AveragePool<kernel_shape=[3, 2], strides=[2, 2], pads=[0, 0, 1, 1], count_include_pad=1>(x)",
    "softmax": "Softmax<axis=2>(x)",
    "resize": 'Resize<mode="linear", coordinate_transformation_mode="asymmetric">(x, none, scales)',
}


@pytest.mark.parametrize("name", IMAGE_NODES)
def test_windows_of_an_old_opset(name):
    constants = {"w": normal(3, 3, 2, 3), "b": normal(3), "none": normal(0), "scales": np.float32([1, 1, 1.5, 2])}
    path = write(f"g (float[N, 3, H, W] x) => (float[A, B, C, D] y) {{ y = {IMAGE_NODES[name]} }}", 11, **constants)
    check(path, normal(2, 3, 6, 7))


@pytest.mark.parametrize(
    "node", ["GRU<hidden_size=2>", 'GRU<hidden_size=2, direction="reverse", linear_before_reset=1>']
)
def test_gru_variants(node):
    text = f"""g (float[1, 5, 3] x) => (float[A, B, C, D] y, float[A, B, C] h) {{
        steps = Transpose<perm=[1, 0, 2]>(x)
        y, h = {node}(steps, w, r, b) }}"""
    check(write(text, w=normal(1, 6, 3), r=normal(1, 6, 2), b=normal(1, 12)), normal(2, 5, 3))


def test_functions_loops_and_constant_branches_are_unrolled():
    text = """g (float[1, 3] x) => (float[1, 3] y, float[A, 1, 3] steps) {
        last, steps = Loop(trips, yes, x)
          <body = body (int64 i, bool go, float[1, 3] s) => (bool on, float[1, 3] t, float[1, 3] u) {
            on = Identity(go)
            t = local.Step<slope = 0.25>(s, x)
            u = Neg(t) }>
        y = If(yes) <then_branch = a () => (float[1, 3] p) { p = Tanh(last) },
                     else_branch = b () => (float[1, 3] q) { q = Exp(last) }> }
        <domain: "local", opset_import: ["" : 18]>
        Step <slope> (a, b) => (c) { d = LeakyRelu<alpha: float = @slope>(a) c = Add(d, b) }"""
    check(write(text, trips=3, yes=True), normal(2, 3))


def test_rows_chosen_by_a_mask():
    text = """g (float[1, 6] x) => (float[A] y) {
        row = Squeeze(x) mask = Greater(row, zero) found = NonZero(mask) places = Transpose(found)
        size = Shape(places) same = Expand(places, size) y = GatherND(row, same) }"""
    check(write(text, zero=np.float32(0)), normal(4, 6))


def test_free_sizes_are_asked_for():
    with pytest.raises(Refused, match="--input-shape"):
        import_model(write("g (float[N, T] x) => (float[N, T] y) { y = Relu(x) }"))


def test_all_unknown_operators_are_named():
    with pytest.raises(Refused, match=r'(?s)Det in "y".*local\.Own in "t"'):
        import_model(write("g (float[1, 2, 2] x) => (float[1] y) { t = local.Own(x) y = Det(t) }"))


@pytest.mark.parametrize(
    "text",
    [
        """g (float[1] x) => (float[1] y) { y = Loop("", yes, x)
           <body = b (int64 i, bool go, float[1] s) => (bool go, float[1] s) {}> }""",
        """g (float[1] x) => (float[1] y) { y = local.F(x) }
           <domain: "local", opset_import: ["local" : 1]> F (a) => (b) { b = local.F(a) }""",
        "g (float[1] x) => (float[A] y) { a = Expand(x, rows) b = Transpose(a) y = Add(a, b) }",
    ],
    ids=["loop", "recursion", "memory"],
)
def test_endless_or_huge_graphs_meet_a_limit(text):
    with pytest.raises(Refused, match="limit of"):
        import_model(write(text, yes=True, rows=[1 << 17, 1]))


def with_external_weights(location):
    Path("folder").mkdir(exist_ok=True)
    model = onnx.load(write("g (float[1, 4] x) => (float[1, 2] y) { y = MatMul(x, w) }", w=normal(4, 2)))
    weights = model.graph.initializer[0]
    for path in ("folder/weights.bin", "secret.bin"):
        Path(path).write_bytes(b"head" + weights.raw_data)
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location)
    weights.external_data.add(key="offset", value="4")
    Path("folder/model.onnx").write_bytes(model.SerializeToString())
    return "folder/model.onnx"


def test_external_weights_are_read_from_beside_the_model_only():
    samples = normal(2, 4)
    got = import_model(with_external_weights("weights.bin"), {"x": samples})["outputs"]
    assert_same(run_onnx("model.onnx", [samples]), got)
    Path("folder/link.bin").symlink_to("../secret.bin")
    for location in ("../secret.bin", str(Path("secret.bin").resolve()), "link.bin", "missing/../../secret.bin"):
        with pytest.raises(Refused, match="outside the model's folder"):
            import_model(with_external_weights(location))
    with pytest.raises(Refused, match="put that file beside it"):
        import_model(with_external_weights("absent.bin"))


SCALES = np.float32([0.25, 0.125, 0.5])
INTEGERS = RANDOM.integers(-7, 8, (3, 6)).astype(np.int8)
QUANTIZED = {
    "qcdq": """q = QuantizeLinear(x, step, zero) c = Clip(q, low, high) a = DequantizeLinear(c, step, zero)
               k = Clip(integers, least, most) w = DequantizeLinear<axis=0>(k, scales)""",
    "qonnx": """a = qonnx.custom_op.general.Quant<signed=0, narrow=0>(x, step, three, four)
                w = qonnx.custom_op.general.Quant<signed=1, narrow=1>(reals, column, nought, four)""",
}


@pytest.mark.parametrize("dialect", QUANTIZED)
def test_trained_scales_reach_the_integer_model(dialect):
    constants = {"step": np.float32(0.3), "zero": np.uint8(3), "low": np.uint8(0), "high": np.uint8(15)}
    constants |= {"integers": INTEGERS, "least": np.int8(-7), "most": np.int8(7), "scales": SCALES}
    constants |= {"reals": (INTEGERS + np.float32(0.3)) * SCALES[:, None], "column": SCALES[:, None]}
    constants |= {"nought": np.float32(0), "three": np.float32(3), "four": np.float32(4)}
    text = f"g (float[N, 6] x) => (float[N, 3] y) {{ {QUANTIZED[dialect]} y = Gemm<transB=1>(a, w) }}"
    samples = 2 * normal(32, 6)
    expected = np.clip(np.round(samples / np.float32(0.3)), -3, 12) * 0.3 @ (INTEGERS * SCALES[:, None]).T
    imported = import_model(write(text, **constants), {"x": samples})
    assert_same([expected], imported["outputs"])
    trained = [node["trained"] for node in imported["nodes"] if "trained" in node]
    assert trained == [[[float(np.float32(0.3))], -3, 12], [SCALES.tolist(), -7, 7]]

    itc("model.onnx", "--calib", "samples.npz", "-o", "out", "--bits", "16")
    itc("run", "out", "--input", "samples.npz", "-o", "integer.npz")
    assert_same([expected], [np.load("integer.npz")["output0"]])


def test_bipolar_and_truncating_quantizers():
    text = """g (float[N, 4] x) => (float[N, 4] a, float[N, 4] b, float[N, 4] c) {
        a = qonnx.custom_op.general.BipolarQuant(x, half)
        b = qonnx.custom_op.general.Quant<signed=1, narrow=0, rounding_mode="FLOOR">(x, half, nought, three)
        c = qonnx.custom_op.general.Trunc(x, half, nought, four, three) }"""
    x = 2 * normal(8, 4)
    path = write(text, half=np.float32(0.5), nought=np.float32(0), three=np.float32(3), four=np.float32(4))
    expected = [np.where(x >= 0, 0.5, -0.5), np.floor(np.clip(2 * x, -4, 3)) / 2, np.floor(np.round(2 * x) / 2) / 2]
    assert_same(expected, import_model(path, {"x": x})["outputs"])


def test_float_model_is_quantized_and_its_own_files_import_again():
    text = """g (float[N, 3, 6, 6] x) => (float[N, 4] y) {
        c = Conv(x, w, b) r = Relu(c) p = GlobalAveragePool(r) f = Flatten(p) y = Gemm(f, m) }"""
    samples = normal(32, 3, 6, 6)
    imported = check(write(text, w=normal(5, 3, 3, 3), b=normal(5), m=normal(5, 4)), samples)
    layers = [node["op"] for node in imported["layers"]["blocks"][0]["nodes"]]
    assert layers == ["Conv2d", "ReLU", "AdaptiveAvgPool2d", "Flatten", "Linear"]
    itc("model.onnx", "--calib", "samples.npz", "-o", "out", "--format", "onnx,qonnx")
    expected = onnx_session("out/model.onnx").run(None, {"x": samples})
    for path in ("out/model.onnx", "out/model.qonnx.onnx"):
        assert_same(expected, import_model(path, {"x": samples})["outputs"], 0.02)
