"""Reading samples and C arrays: agreement with torchvision, CPU time and memory. Needs bench/environment.yml."""

import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from support import argument_parser, call, measured, print_head, print_row
from torchvision import datasets, transforms

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def compare_with_torchvision(tool: Path, photos: Path) -> None:
    """At 16 bits an input keeps every pixel apart, so equal integers mean equal pixels."""
    torch.jit.trace(torch.nn.AdaptiveAvgPool2d(1), torch.zeros(1, 3, 224, 224)).save("pool.pt")
    call(tool, "pool.pt", "--input-range=-3,3", "--bits", 16, "--effort", "fast", "--min-sqnr", 0)
    print_head(["Photos"], ["Values", "Unlike torchvision's", "CPU s", "Peak MiB"])
    for size, kind in ((256, "bilinear"), (235, "bicubic")):
        resize = transforms.Resize(size, transforms.InterpolationMode(kind))
        steps = [resize, transforms.CenterCrop(224), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        np.save("tensors.npy", [image.numpy() for image, _ in datasets.ImageFolder(photos, transforms.Compose(steps))])
        call(tool, "run", "pool.quant", "--raw", "--input", "tensors.npy", "-o", "theirs.npz")
        options = ["--resize", size, "--interpolation", kind, "--crop", 224, "--mean", *MEAN, "--std", *STD]
        cost = measured(tool, "run", "pool.quant", "--raw", "--input", photos, "-o", "ours.npz", *options)
        ours, theirs = (np.load(file)["input0"] for file in ("ours.npz", "theirs.npz"))
        print_row(f"{kind} to {size}", f"{ours.size:,}", np.count_nonzero(ours != theirs), *cost.cells())


def time_run(tool: Path, model: Path) -> None:
    call(tool, model / "model.pt2", "--calib", model / "calib.npz", "--effort", "fast", "-o", "model")
    samples = np.load(model / "eval.npz")["input"]
    print_head([f"`run --raw` of {model.name}"], ["CPU s", "Peak MiB"])
    for copies in (1, 4):
        np.savez("samples.npz", np.tile(samples, (copies, 1, 1, 1)).astype(np.float32))
        cost = measured(tool, "run", "model", "--raw", "--input", "samples.npz", "-o", "results.npz")
        print_row(f"{copies * len(samples):,} samples", *cost.cells())


def time_tensors(tool: Path) -> None:
    random = np.random.default_rng(0)
    integers = random.integers(-128, 128, 10_000).tolist()
    reals = random.normal(size=10_000).astype(np.float32).tolist()
    forms = [
        ("int8_t", "decimal", map(str, integers)),
        ("int8_t", "hexadecimal", (f"{value:+#05x}" for value in integers)),
        ("float", "decimal", (f"{value:.9g}" for value in reals)),
        ("float", "hexadecimal", (value.hex().replace("0000000p", "p") for value in reals)),
    ]
    print_head(["`tensors` on 100 MB"], ["CPU s", "Peak MiB"])
    for element, base, values in forms:
        line = ", ".join(values) + ",\n"
        Path("large.c").write_text(f"const {element} values[] = {{{line * (10**8 // len(line) + 1)}}};")
        print_row(f"{element}, {base}", *measured(tool, "tensors", "large.c").cells())


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compare_with_torchvision(arguments.tool, arguments.shared / "zoo/photos")
        time_run(arguments.tool, arguments.shared / "zoo/resnet8")
        time_tensors(arguments.tool)


if __name__ == "__main__":
    main()
