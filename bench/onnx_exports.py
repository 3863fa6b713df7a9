"""Checks each zoo model's three ONNX files and its arrays header with the tools that read them.

Needs the qonnx package and qemu-x86_64.
"""

import csv
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model
from support import ZOO, argument_parser, call, print_head, print_row

FEW = 8
# Runs each model of a folder on its samples, on whatever processor it is given.
RUN_FEW = """
import pathlib, sys, numpy, onnxruntime
for out in pathlib.Path(sys.argv[1]).iterdir():
    for name in ["model.onnx", "model.int.onnx"]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(out / name, options)
        port = session.get_inputs()[0].name
        results = [session.run(None, {port: x[None]})[0] for x in numpy.load(out / f"{name}.in.npy")]
        numpy.save(out / f"{name}.npy", numpy.concatenate(results))
"""


def sqnr(expected: np.ndarray, got: np.ndarray) -> float:
    noise = float(np.sum((expected.astype(np.float64) - got) ** 2))
    return float(10 * np.log10(np.sum(expected.astype(np.float64) ** 2) / noise)) if noise else np.inf


def run_float(model: Path, samples: np.ndarray) -> np.ndarray:
    module = torch.jit.load(model)
    with torch.no_grad():
        return np.concatenate([module(batch).numpy() for batch in torch.tensor(samples).split(32)])


def run_onnx(model: Path, samples: np.ndarray, batch: int) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(model.with_suffix(".fused"))
    session = onnxruntime.InferenceSession(model, options)
    port = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {port: samples[i : i + batch]})[0] for i in range(0, len(samples), batch)])


def run_qonnx(path: Path, samples: np.ndarray) -> np.ndarray:
    model = cleanup_model(ModelWrapper(str(path)))
    port, result = model.graph.input[0].name, model.graph.output[0].name
    return np.concatenate([execute_onnx(model, {port: x[None]})[result] for x in samples])


def fused_share(model: Path) -> str:
    def count(path: Path) -> Counter[str]:
        return Counter(node.op_type for node in onnx.load(path, format="protobuf").graph.node)

    written, fused = count(model), count(model.with_suffix(".fused"))
    return f"{fused['QLinearConv'] + fused['QGemm']} of {written['Conv'] + written['Gemm']}"


def arrays_match(out: Path) -> bool:
    graph = onnx.load(out / "model.onnx").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    sources = {node.output[0]: node.input[0] for node in graph.node}
    layers = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
    arrays = re.findall(r"_weight\[\] = \{(.*?)\}", (out / "model_arrays.h").read_text(), re.DOTALL)

    def stored(name: str) -> np.ndarray:
        return constants[name] if name in constants else stored(sources[name])

    return [stored(node.input[1]).ravel().tolist() for node in layers] == [
        [int(number) for number in text.split(",")] for text in arrays
    ]


def check_model(tool: Path, source: Path, out: Path, options: list[str]) -> dict[str, object]:
    def quantize() -> list[bytes]:
        formats = "onnx,onnx-int,qonnx,arrays"
        call(tool, source / "model.pt2", "--calib", source / "calib.npz", "--format", formats, "-o", out, *options)
        return [path.read_bytes() for path in sorted(out.glob("model[._]*"))]

    repeats = quantize() == quantize()
    onnx.checker.check_model(out / "model.onnx", full_check=True)
    samples = np.load(source / "eval.npz")["input"].astype(np.float32)
    np.savez(out / "some.npz", input=samples[:64])
    call(tool, "run", out, "--input", out / "some.npz", "-o", out / "real.npz")
    call(tool, "run", out, "--input", out / "some.npz", "-o", out / "raw.npz", "--raw")
    real, raw = np.load(out / "real.npz")["output0"][:FEW], np.load(out / "raw.npz")
    np.save(out / "model.onnx.in.npy", samples[:FEW])
    np.save(out / "model.int.onnx.in.npy", raw["input0"][:FEW])
    qdq = sqnr(run_float(source / "model.pt", samples), run_onnx(out / "model.onnx", samples, 32))
    return {
        "QDQ, dB": f"{qdq:.2f}",
        "Fused": fused_share(out / "model.onnx"),
        "Integer ONNX exact": np.array_equal(run_onnx(out / "model.int.onnx", raw["input0"], 1), raw["output0"]),
        "QONNX, dB": f"{sqnr(real, run_qonnx(out / 'model.qonnx.onnx', samples[:FEW])):.1f}",
        "Arrays equal": arrays_match(out),
        "Same bytes": repeats,
    }


def check_without_vnni(out: Path) -> dict[str, object]:
    real, raw = (np.load(out / name)["output0"][:FEW] for name in ["real.npz", "raw.npz"])
    return {
        "Haswell: integer exact": np.array_equal(np.load(out / "model.int.onnx.npy"), raw),
        "Haswell: QDQ, dB": f"{sqnr(real, np.load(out / 'model.onnx.npy')):.1f}",
    }


def main() -> None:
    arguments, options = argument_parser(__doc__).parse_known_args()
    zoo = arguments.shared / "zoo"
    with (zoo / "peers.csv").open() as file:
        peers = [row for row in csv.DictReader(file) if row["tool"].startswith("ONNX Runtime")]
    with tempfile.TemporaryDirectory() as scratch:
        options = options or ["--bits", "8", "--narrow"]
        rows = {name: check_model(arguments.tool, zoo / name, Path(scratch, name), options) for name in ZOO}
        call("qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN_FEW, scratch)
        for name, row in rows.items():
            row |= check_without_vnni(Path(scratch, name))
    print_head(["Model"], ["ONNX Runtime's quantizer, dB", *rows[ZOO[0]]])
    for name, row in rows.items():
        print_row(name, max(float(peer["sqnr_db"]) for peer in peers if peer["model"] == name), *row.values())


if __name__ == "__main__":
    main()
