"""Runs libFuzzer on each parser, one after another.

    cmake -B build -DITC_FUZZ_PARSERS=ON && cmake --build build --target itc-quant fuzz_parsers
    python fuzz/parsers/campaign.py build

The corpus, the log and any failing input of a parser stay in BUILD/parser-fuzzing/PARSER, for a later run to go on.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import seeds


def unpacked(file: bytes) -> bytes:
    """An archive as targets.cpp takes it, without the entries that no parser reads."""
    if not file.startswith(b"PK"):
        return file
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        names = [name for name in archive.namelist() if not name.endswith(("debug_pkl", "serialization_id"))]
        return b"".join(f"@@entry {name}\n".encode() + archive.read(name) for name in names)


def for_each_model(files: list[bytes]) -> list[bytes]:
    """Puts the byte before each file that chooses the model's inputs and the options."""
    return [
        bytes([choice]) + form for file in files for form in {file, unpacked(file)} for choice in (0, 1, 6, 11, 128)
    ]


def parsers(tool: Path, folder: Path) -> dict[str, tuple[str, Callable[[], list[bytes]]]]:
    """Each parser's entry in targets.cpp, and its seeds."""
    return {
        "npy": ("samples", lambda: for_each_model(seeds.arrays())),
        "csv": ("samples", lambda: for_each_model(seeds.TABLES)),
        "pickle": ("samples", lambda: for_each_model(seeds.tensors())),
        "images": ("samples", lambda: for_each_model(seeds.images())),
        "c-arrays": ("arrays", lambda: [seeds.C_SOURCE]),
        "itc": ("itc", lambda: [file[:-4] for file in seeds.integer_models(tool, folder)]),
        "pt2": (
            "model",
            lambda: [unpacked(seeds.exported(model)) for model in (seeds.Branches(), seeds.stock_model())],
        ),
        "torchscript": ("model", lambda: [unpacked(seeds.scripted(seeds.Branches()))]),
        "module": ("model", lambda: [unpacked(seeds.pickled(seeds.stock_model()))]),
        "onnx": ("model", lambda: [seeds.onnx_file(model) for model in (seeds.Branches(), seeds.stock_model())]),
    }


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(fuzzer: Path, entry: str, folder: Path, seconds: int, patience: int) -> bool:
    """Stops after so much CPU time, and says how it went."""
    command = [str(fuzzer), "corpus", f"-timeout={patience}", "-rss_limit_mb=4096", "-detect_leaks=0"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "-entropic_scale_per_exec_time=1"],
            cwd=folder,
            env=os.environ | {"ITC_PARSER": entry, "ASAN_OPTIONS": "allocator_may_return_null=1:malloc_context_size=0"},
            stderr=log,
        )
    # RLIMIT_CPU counts ticks, and on a busy machine would end the run early.
    while (used := cpu_seconds(process.pid)) < seconds and process.poll() is None:
        time.sleep(1)
    has_survived = process.poll() is None
    process.kill()
    process.wait()
    runs = re.findall(r"^#(\d+)\t", (folder / "log").read_text(errors="replace"), re.MULTILINE) or ["0"]
    verdict = "survived" if has_survived else f"FAILED, see {folder / 'log'}"
    print(f"{folder.name:12} {used:5.0f} CPU-s  over {runs[-1]:>8} inputs  {verdict}", flush=True)
    return has_survived


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*", metavar="PARSER", help="by default, all")
    parser.add_argument("--seconds", type=int, default=1800, help="of CPU time for each parser (1800)")
    parser.add_argument("--patience", type=int, default=30, help="the seconds that one input may take (30)")
    arguments = parser.parse_args()
    work = arguments.build / "parser-fuzzing"
    known = parsers(arguments.build / "itc-quant", work)
    results = []
    for name in arguments.names or known:
        entry, make_seeds = known[name]
        (work / name / "corpus").mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(make_seeds()):
            (work / name / "corpus" / f"seed{number}").write_bytes(seed)
        results.append(
            fuzz(arguments.build / "fuzz_parsers", entry, work / name, arguments.seconds, arguments.patience)
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
