"""Counts the instructions per MAC of the zoo's C for aarch64, under QEMU. See docs/cpu-speed.md."""

import re
import subprocess
import tempfile
from pathlib import Path

from support import ZOO, argument_parser, call, print_head, print_row

# Of convolutions and linear layers in the float model, from the zoo's README.
MACS = {"kws": 2_656_768, "resnet8": 12_501_632, "vww": 7_489_664, "resnet20": 40_551_040, "ad": 264_192}
CORES = ["cortex-a53", "cortex-a76"]
MAIN = """#include "model.h"
static char arena[MODEL_ARENA_BYTES] __attribute__((aligned(MODEL_ARENA_ALIGNMENT)));
int main(int count, char **words) { return count > 1 && words ? model_run(arena) : 0; }
"""


def executed(program: Path, core: str, *words: str) -> int:
    """QEMU logs each block's instructions once, and then its address each time that it runs."""
    command = ["qemu-aarch64", "-cpu", core, "-d", "in_asm,exec,nochain", str(program), *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    sizes = {
        int(block[: block.index(":")], 16): block.count("\n")
        for block in re.findall(r"^IN:.*\n((?:0x.*\n)+)", log, re.M)
    }
    return sum(sizes[int(address, 16)] for address in re.findall(r"^Trace [^/]*/(\w+)/", log, re.M))


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    print_head(["Model"], [f"{core}, instructions per MAC" for core in CORES])
    for name in ZOO:
        model = args.shared / "zoo" / name
        with tempfile.TemporaryDirectory() as temporary:
            folder, program = Path(temporary), Path(temporary, "program")
            options = ["--target", "aarch64", "--input-layout", "nhwc", "--effort", "fast", "--name", "model"]
            call(
                args.tool, model / "model.pt2", "--calib", model / "calib.npz", *options, "--format", "c", "-o", folder
            )
            (folder / "main.c").write_text(MAIN)
            counts = []
            for core in CORES:
                call("aarch64-linux-gnu-gcc", "-O2", f"-mcpu={core}", "-static", *folder.glob("*.c"), "-o", program)
                counts.append(executed(program, core, "run") - executed(program, core))
        print_row(name, *(f"{count / MACS[name]:.3f}" for count in counts))


if __name__ == "__main__":
    main()
