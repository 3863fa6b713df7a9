"""Measures the C for microcontrollers with the yardstick in SHARED/mcu, and prints the tables of the docs."""

import csv
import importlib.util
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from types import ModuleType

import numpy as np
from support import argument_parser, call, print_head, print_row, report_of

CORES = ["cortex-m4", "cortex-m55", "cortex-m0", "rv32imc"]
BASELINE_MODELS = ["kws", "resnet8", "vww", "ad"]
RANDOM_MODELS = ["mobilenet_v2", "vit", "audio_cnn"]
CLANG_TARGETS = {"arm-none-eabi-gcc": "arm-none-eabi", "riscv64-unknown-elf-gcc": "riscv32-unknown-elf"}


@dataclass
class Figures:
    cycles: int
    ram_bytes: int
    flash_bytes: int
    macs: int

    def cells(self) -> list[str]:
        return [f"{value:,}" for value in (self.cycles, self.ram_bytes, self.flash_bytes)]


def load_yardstick(shared: Path, build: str) -> ModuleType:
    """The yardstick always builds with GCC at -O2, so other builds rewrite the command that compiles the model."""
    spec = importlib.util.spec_from_file_location("measure", shared / "mcu" / "measure.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    run = module.run

    def run_rewritten(command: object, *words: object) -> object:
        if words[:1] == ("-c",) and isinstance(command, str):
            compiler, flags = command.split(" ", 1)
            clang = f"clang --target={CLANG_TARGETS[compiler]} -ffreestanding -w {flags}"
            command = clang if build == "clang -O2" else f"{command} {build.split()[1]}"
        return run(command, *words)

    vars(module)["run"] = run_rewritten
    return module


@dataclass
class Bench:
    tool: Path
    shared: Path
    work: Path

    def measure(self, model: str, core: str, options: str = "", build: str = "gcc -O2") -> Figures:
        """Quantizes the model once for these settings, runs one sample, and checks it against the interpreter."""
        source = self.work / model if model in RANDOM_MODELS else self.shared / "zoo" / model
        out = self.work / f"{model} {core} {options}"
        sample, raw, model_input = (self.work / f"{out.name}.{suffix}" for suffix in ("npy", "npz", "bin"))
        if not out.exists():
            settings = [
                "--target",
                core,
                "--input-layout",
                "nhwc",
                "--name",
                "model",
                "--format",
                "c",
                *options.split(),
            ]
            if model in RANDOM_MODELS:
                settings += ["--min-sqnr", "0"]  # Untrained weights amplify any noise.
            call(self.tool, source / "model.pt2", "--calib", source / "calib.npz", "-o", out, *settings)
            np.save(sample, np.load(source / "calib.npz")["input"][:1])
            call(self.tool, "run", out, "--input", sample, "--raw", "-o", raw)
        expected = np.load(raw)
        model_input.write_bytes(expected["input0"].tobytes())
        cost = load_yardstick(self.shared, build).measure(core, out, model_input.read_bytes())
        if bytes.fromhex(cost.output_hex) != expected["output0"].tobytes():
            sys.exit(f"{model} on {core} with {build} differs from the interpreter")
        macs = sum(layer["macs"] for layer in report_of(out)["layers"])
        return Figures(cost.cycles, cost.ram_bytes, cost.flash_bytes, macs)


def against_baseline(bench: Bench, cores: list[str]) -> None:
    with (bench.shared / "mcu" / "baseline.csv").open() as file:
        baseline = {(row["core"], row["model"]): row for row in csv.DictReader(file)}
    print_head(["Core", "Model"], ["Cycles", "RAM", "Flash", "Speed-up", "RAM share", "Flash share"])
    for core in cores:
        speedups = []
        for model in BASELINE_MODELS:
            ours, theirs = bench.measure(model, core), baseline[core, model]
            speedups.append(int(theirs["cycles"]) / ours.cycles)
            shares = ours.ram_bytes / int(theirs["ram_bytes"]), ours.flash_bytes / int(theirs["flash_bytes"])
            print_row(core, model, *ours.cells(), f"{speedups[-1]:.2f}x", *(f"{share:.2f}" for share in shares))
        print_row(core, "geometric mean", "", "", "", f"**{geometric_mean(speedups):.2f}x**", "", "")


def other_models(bench: Bench, _cores: list[str]) -> None:
    call(sys.executable, Path(__file__).with_name("mcu_models.py"), bench.work)
    rows = [("resnet20", options) for options in ("", "--weight-bits 4", "--flash 200k --ram 32k")]
    rows += [("vww", "--no-rewrite constant_channels"), *((model, "") for model in RANDOM_MODELS)]
    rows += [("vit", "--act-bits 16"), ("kws", "--bits 16")]
    print_head(["Model", "Options"], ["Cycles", "RAM", "Flash", "Cycles per MAC"])
    for model, options in rows:
        ours = bench.measure(model, "cortex-m4", options)
        print_row(model, options and f"`{options}`", *ours.cells(), f"{ours.cycles / ours.macs:.2f}")


def other_builds(bench: Bench, cores: list[str]) -> None:
    print_head(["Core", "Build"], ["Cycles", "RAM", "Flash"])
    for core in cores:
        usual = [bench.measure(model, core) for model in BASELINE_MODELS]
        for build in ("clang -O2", "gcc -Os", "gcc -O0"):
            pairs = list(zip((bench.measure(model, core, "", build) for model in BASELINE_MODELS), usual, strict=True))
            fields = ("cycles", "ram_bytes", "flash_bytes")
            ratios = [geometric_mean(getattr(a, field) / getattr(b, field) for a, b in pairs) for field in fields]
            print_row(core, f"`{build}`", *(f"{ratio:.3f}" for ratio in ratios))


TABLES = {"baseline": against_baseline, "models": other_models, "builds": other_builds}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cores", nargs="+", choices=CORES, default=CORES)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.tool, arguments.shared, Path(work))
        for table in arguments.tables:
            TABLES[table](bench, arguments.cores)


if __name__ == "__main__":
    main()
