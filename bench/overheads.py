"""The time that --help and a usage error take, and what the Python package adds to `run` on 5,000 samples."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from support import argument_parser, call, print_head, print_row

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
import itc_quant

REPEATS = 7


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    tool, zoo = arguments.tool, arguments.shared / "zoo/resnet8"
    os.environ["ITC_QUANT"] = str(tool)
    images = np.load(zoo / "eval.npz")["input"].astype(np.float32)
    with tempfile.TemporaryDirectory() as scratch:
        folder, samples = Path(scratch, "model"), Path(scratch, "samples.npy")
        np.save(samples, images)
        call(tool, zoo / "model.pt2", "--calib", zoo / "calib.npz", "--effort", "fast", "-o", folder)
        model = itc_quant.load(folder)
        works: dict[str, Callable[[], object]] = {
            "`--help`": lambda: call(tool, "--help"),
            "A usage error": lambda: subprocess.run([tool, "--bitz"], capture_output=True, check=False),
            "`itc-quant run`": lambda: call(tool, "run", folder, "--input", samples, "-o", f"{scratch}/out.npz"),
            "`itc_quant.load(folder)(images)`": lambda: itc_quant.load(folder)(images),
            "`model(images)`": lambda: model(images),
            "`model(images[:1])`": lambda: model(images[:1]),
        }
        print_head(["What"], ["Seconds"])
        for name, work in works.items():
            print_row(name, f"{least_seconds(work):.3f}")


if __name__ == "__main__":
    main()
