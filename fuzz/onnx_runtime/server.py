"""Runs ONNX models for the fuzzer, which embeds this file and talks to it over standard input and output.

A request is a line with the path's length and the numbers of samples and inputs, the path, and the tensors.
The answer is a line with the numbers of results and outputs, and the tensors; or one line that starts with "!".
A tensor is a line with its PyTorch type code and sizes, and then its bytes.
"""

import os
import sys

import numpy as np
import onnxruntime

TYPES = {0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 6: "float32", 11: "bool"}
CODES = {name: code for code, name in TYPES.items()}
requests, answers = sys.stdin.buffer, sys.stdout.buffer


def read_tensor() -> np.ndarray:
    code, *shape = map(int, requests.readline().split())
    kind = np.dtype(TYPES[code])
    return np.frombuffer(requests.read(kind.itemsize * int(np.prod(shape))), kind).reshape(shape)


def write_line(*words: object) -> None:
    answers.write(" ".join(map(str, words)).replace("\n", " ").encode() + b"\n")


def run(path: str, samples: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    ports = session.get_inputs()
    results = [session.run(None, {port.name: sample[k] for k, port in enumerate(ports)}) for sample in samples]
    if ports[0].shape[:1] == ["batch"]:
        batch = {port.name: np.concatenate([sample[k] for sample in samples]) for k, port in enumerate(ports)}
        axes = [port.shape.index("batch") if "batch" in port.shape else 0 for port in session.get_outputs()]
        shares = [np.split(output, len(samples), axes[k]) for k, output in enumerate(session.run(None, batch))]
        results += [[share[i] for share in shares] for i in range(len(samples))]
    return results


def serve() -> None:
    write_line("ready")
    answers.flush()
    for line in requests:
        path_length, sample_count, input_count = map(int, line.split())
        path = os.fsdecode(requests.read(path_length))
        samples = [[read_tensor() for _ in range(input_count)] for _ in range(sample_count)]
        try:
            results = run(path, samples)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            write_line("!", error)
        else:
            write_line(len(results), len(results[0]))
            for tensor in (tensor for result in results for tensor in result):
                write_line(CODES[tensor.dtype.name], *tensor.shape)
                answers.write(tensor.tobytes())
        answers.flush()


serve()
