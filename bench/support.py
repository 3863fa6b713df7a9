"""What the benchmarks share: their arguments, calling the tool, and printing Markdown tables."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ZOO = ["kws", "resnet8", "vww", "resnet20", "ad"]

# A child's peak memory counts that of the process that starts it, so a small one has to.
MEASURE = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)"""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tool", type=lambda text: Path(text).resolve(), help="the itc-quant program")
    parser.add_argument("shared", type=lambda text: Path(text).resolve(), help="the folder that holds zoo/ and mcu/")
    return parser


def call(*words: object) -> str:
    """Runs a command and returns its standard output. A failure ends the benchmark."""
    command = [str(word) for word in words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float

    def cells(self) -> list[str]:
        return [f"{self.cpu_seconds:.2f}", f"{self.peak_mib:.0f}"]


def measured(*words: object) -> Cost:
    """Runs a command that must succeed."""
    return Cost(*map(float, call(sys.executable, "-S", "-c", MEASURE, *words).splitlines()[-1].split()))


def report_of(folder: Path) -> Any:
    return json.loads((folder / "report.json").read_text())


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(labels: list[str], figures: list[str]) -> None:
    print()
    print_row(*labels, *figures)
    print_row(*["---"] * len(labels), *["--:"] * len(figures))
