"""Times the quantizer beside ONNX Runtime's, and as the samples and the layers grow. See docs/tool-speed.md."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from support import ZOO, Cost, argument_parser, call, measured, print_head, print_row

REPEATS = 3

# ONNX Runtime's cheapest setting: min-max ranges, from a float ONNX file that exists already, without PyTorch.
PEER = """
import sys, numpy
from onnxruntime import quantization
samples = numpy.load(sys.argv[2])["input"].astype("float32")
class Reader(quantization.CalibrationDataReader):
    feeds = ({"input": sample[None]} for sample in samples)
    def get_next(self): return next(self.feeds, None)
quantization.quant_pre_process(sys.argv[1], "prepared.onnx", skip_symbolic_shape=True)
quantization.quantize_static("prepared.onnx", "peer.onnx", Reader(), per_channel=True)
"""


def cheapest(*words: object) -> Cost:
    return min((measured(*words) for _ in range(REPEATS)), key=lambda cost: cost.cpu_seconds)


def ratios(a: Cost, b: Cost) -> list[str]:
    return [f"{a.cpu_seconds / b.cpu_seconds:.2f}", f"{a.peak_mib / b.peak_mib:.2f}"]


def against_onnx_runtime(tool: Path, zoo: Path) -> None:
    titles = ["`fast`, CPU s", "MiB", "ONNX Runtime, CPU s", "MiB", "Share of its time", "Of its memory"]
    print_head(["Model"], [*titles, "`normal`, s", "No samples, s"])
    for name in ZOO:
        model, samples = zoo / name / "model.pt2", zoo / name / "calib.npz"
        example = torch.from_numpy(np.load(samples)["input"][:1]).float()
        module = torch.jit.load(model.with_suffix(".pt"))
        torch.onnx.export(module, (example,), "float.onnx", input_names=["input"], dynamo=False)
        ours = cheapest(tool, model, "--calib", samples, "--effort", "fast")
        theirs = cheapest(sys.executable, "-c", PEER, "float.onnx", samples)
        others = measured(tool, model, "--calib", samples), measured(tool, model)
        print_row(name, *ours.cells(), *theirs.cells(), *ratios(ours, theirs), *(f"{x.seconds:.1f}" for x in others))


def save_stack(layers: int) -> str:
    torch.manual_seed(0)
    blocks = [(torch.nn.Conv2d(16, 16, 3, padding=1), torch.nn.BatchNorm2d(16), torch.nn.ReLU()) for _ in range(layers)]
    model = torch.nn.Sequential(*(layer for block in blocks for layer in block))
    with torch.no_grad():
        for _ in range(30):
            model(torch.randn(8, 16, 16, 16))
    torch.export.save(torch.export.export(model.eval(), (torch.zeros(1, 16, 16, 16),)), f"stack{layers}.pt2")
    return f"stack{layers}.pt2"


def growth(tool: Path, zoo: Path) -> None:
    model = zoo / "resnet8/model.pt2"
    images = np.load(zoo / "resnet8/calib.npz")["input"]
    np.save("few.npy", images)
    np.save("many.npy", np.tile(images, (10, 1, 1, 1)))
    np.save("noise.npy", np.random.default_rng(0).normal(size=(64, 16, 16, 16)).astype(np.float32))
    pairs: dict[str, list[tuple[object, str]]] = {
        "256 to 2,560 samples of `resnet8`": [(model, "few.npy"), (model, "many.npy")],
        "30 to 300 convolutions": [(save_stack(layers), "noise.npy") for layers in (30, 300)],
    }
    print_head(["From", "Effort"], ["Times the CPU time", "Times the memory"])
    for title, pair in pairs.items():
        for effort in ("fast", "normal"):
            settings = ["--effort", effort, "--min-sqnr=-99", "--name", "model"]
            small, large = (measured(tool, file, "--calib", samples, *settings) for file, samples in pair)
            print_row(title, f"`{effort}`", *ratios(large, small))


def check_cores_do_not_matter(tool: Path, source: Path) -> None:
    def files(*prefix: object) -> list[bytes]:
        call(*prefix, tool, source / "model.pt2", "--calib", source / "calib.npz")
        return [Path(f"model.quant/model.{suffix}").read_bytes() for suffix in ("c", "onnx", "itc")]

    if files() != files("taskset", "--cpu-list", min(os.sched_getaffinity(0))):
        sys.exit("one core gives other files than all cores")


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    tool, zoo = arguments.tool, arguments.shared / "zoo"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        against_onnx_runtime(tool, zoo)
        growth(tool, zoo)
        check_cores_do_not_matter(tool, zoo / "kws")


if __name__ == "__main__":
    main()
