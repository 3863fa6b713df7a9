"""One inference in each runtime as a call without arguments, and the timing of such calls."""

import ctypes
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import interpreter as litert
from support import call

ALIGNMENT = 64
BURST_SECONDS = 0.004


@dataclass
class Runner:
    run: Callable[[], object]
    output: Callable[[], np.ndarray]
    idle: Callable[[], object]
    """The same call with nothing to compute, whose time is subtracted."""
    prepare: Callable[[], object] = lambda: None


def generated_c(folder: Path, compiler: str, raw: dict[str, np.ndarray]) -> Runner:
    """`raw` holds the quantized inputs."""
    path = folder / f"{Path(compiler).name}.so"
    if not path.exists():
        call(compiler, "-std=c99", "-O2", "-shared", "-fPIC", folder / "model.c", "-o", path)
    library = ctypes.CDLL(str(path))
    size = int(re.findall(r"MODEL_ARENA_BYTES (\d+)", (folder / "model.h").read_text())[0])
    memory: np.ndarray = np.zeros(size + ALIGNMENT, np.uint8)
    arena = ctypes.c_void_p(memory.ctypes.data + -memory.ctypes.data % ALIGNMENT)

    def port(name: str) -> np.ndarray:
        function = library[f"model_{name}"]
        function.restype = ctypes.c_void_p
        start = function(arena) - memory.ctypes.data
        return memory[start : start + raw[name].nbytes].view(raw[name].dtype).reshape(raw[name].shape)

    inputs = [(port(name), array) for name, array in raw.items() if name.startswith("input")]

    def fill_inputs() -> None:
        for to, array in inputs:
            np.copyto(to, array)

    run, nothing = library.model_run, library.model_input0
    return Runner(
        lambda: run(arena),
        lambda: port("output0"),
        lambda: nothing(arena),
        fill_inputs,
    )


def bound_session(model: str | bytes, feed: list[np.ndarray]) -> tuple[Callable[[], object], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    named = {port.name: array for port, array in zip(session.get_inputs(), feed, strict=True)}
    outputs = session.run(None, named)
    binding = session.io_binding()
    for name, array in named.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    return lambda kept=(named, outputs): session.run_with_iobinding(binding), outputs[0]  # type: ignore[misc]


def onnx_runtime(file: Path, feed: list[np.ndarray]) -> Runner:
    trivial = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]> idle (float[1] x) => (float[1] y) { y = Relu(x) }'
    )
    run, output = bound_session(str(file), feed)
    return Runner(run, lambda: output, bound_session(trivial.SerializeToString(), [np.ones(1, np.float32)])[0])


def lite_rt(file: Path, sample: np.ndarray, trivial: Path) -> Runner:
    def load(path: Path) -> Any:
        interpreter = litert.Interpreter(str(path), num_threads=1)
        interpreter.allocate_tensors()
        return interpreter

    interpreter = load(file)
    x, y = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    if x["dtype"] == np.int8:
        sample = np.clip(np.round(sample / x["quantization"][0]) + x["quantization"][1], -128, 127).astype(np.int8)
    scale, zero_point = y["quantization"] if y["dtype"] == np.int8 else (1, 0)
    return Runner(
        interpreter.invoke,
        lambda: (interpreter.get_tensor(y["index"]).astype(np.float32) - zero_point) * scale,
        load(trivial).invoke,
        lambda: interpreter.set_tensor(x["index"], sample),
    )


def shortest(run: Callable[[], object], prepare: Callable[[], object], seconds: float) -> int:
    """The nanoseconds of the fastest call in a burst. The first calls fill the caches."""
    times: list[int] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        prepare()
        cpu_start, start = time.thread_time_ns(), time.perf_counter_ns()
        run()
        # The first clock is finer. The second stands still while another process has the core.
        times.append(min(time.perf_counter_ns() - start, time.thread_time_ns() - cpu_start))
    return min(times)


def microseconds(runners: dict[str, Runner], rounds: int) -> dict[str, float]:
    """The runners take turns, so that all meet the same load and clock speed."""
    busy: dict[str, list[int]] = {name: [] for name in runners}
    idle: dict[str, list[int]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            busy[name].append(shortest(runner.run, runner.prepare, BURST_SECONDS))
            idle[name].append(shortest(runner.idle, lambda: None, BURST_SECONDS / 20))
    return {name: (min(busy[name]) - min(idle[name])) / 1000 for name in runners}
