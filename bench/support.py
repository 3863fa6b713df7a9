"""What the benchmarks share: their arguments, calling the tool, and printing Markdown tables."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

ZOO = ["kws", "resnet8", "vww", "resnet20", "ad"]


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


def report_of(folder: Path) -> Any:
    return json.loads((folder / "report.json").read_text())


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(labels: list[str], figures: list[str]) -> None:
    print()
    print_row(*labels, *figures)
    print_row(*["---"] * len(labels), *["--:"] * len(figures))
