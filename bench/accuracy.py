"""Measures the accuracy of the integer models beside the peers of SHARED/zoo/peers.csv."""

import csv
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from support import ZOO, argument_parser, measured, print_head, print_row, report_of

PEER_ROWS = {
    "--bits 8": "W8A8",
    "--bits 8 --narrow": "W8A8",
    "--scale pot": "W8A8 power-of-two",
    "--weight-bits 4": "W4A8",
    "--bits 4": "W4A4",
}
METHODS = ["equalization", "output-ranges", "shared-scales", "bias-correction", "refit", "error-feedback"]


@dataclass
class Result:
    sqnr: float
    top1: float | None
    float_top1: float | None
    bits_per_weight: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.sqnr:.1f} dB" + ("" if self.top1 is None else f", {self.top1:.2f} %")


@dataclass
class Bench:
    tool: Path
    zoo: Path
    work: Path
    models: list[str]
    known: dict[tuple[object, ...], Result] = field(default_factory=dict)

    def measure(self, model: str, options: str, file: str = "model.pt2", calibrates: bool = True) -> Result:
        key = (model, options, file, calibrates)
        if key not in self.known:
            folder = self.zoo / model
            data = ["--eval", folder / "eval.npz", *(["--calib", folder / "calib.npz"] if calibrates else [])]
            settings = [*options.split(), "--min-sqnr=-99", "--format=c", "-o", self.work]
            cost = measured(self.tool, folder / file, *data, *settings)
            report = report_of(self.work)
            accuracy = report["accuracy"]
            scores = accuracy["output_sqnr_db"][0], accuracy["top1"], accuracy["float_top1"]
            self.known[key] = Result(*scores, report["bits_per_weight"], cost.cpu_seconds)
        return self.known[key]

    def mean_sqnr(self, options: str) -> float:
        return mean(self.measure(model, options).sqnr for model in self.models)

    def best_peer(self, model: str, precision: str) -> float:
        with (self.zoo / "peers.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if (row["model"], row["precision"]) == (model, precision)]
        return max(float(row["sqnr_db"]) for row in rows)


def print_margins(bench: Bench, peer_rows: dict[str, str]) -> None:
    print_head(["Options"], [*bench.models, "Mean margin", "Least margin", "Bits per weight", "Most CPU seconds"])
    for options, precision in peer_rows.items():
        results = {model: bench.measure(model, options) for model in bench.models}
        margins = [result.sqnr - bench.best_peer(model, precision) for model, result in results.items()]
        bits = " ".join(f"{result.bits_per_weight:.1f}" for result in results.values())
        seconds = max(result.cpu_seconds for result in results.values())
        summary = f"{mean(margins):+.2f} dB", f"{min(margins):+.1f} dB", bits, f"{seconds:.0f}"
        print_row(f"`{options}`", *results.values(), *summary)


def against_peers(bench: Bench) -> None:
    print_margins(bench, PEER_ROWS)


def at_best_effort(bench: Bench) -> None:
    print_margins(bench, {"--bits 4 --effort best": "W4A4"})


def by_file_and_samples(bench: Bench) -> None:
    print_head(["File", "Samples"], bench.models)
    for calibrates in (True, False):
        for file in ("model.pt", "model.pt2"):
            results = [bench.measure(model, "--bits 8 --narrow", file, calibrates) for model in bench.models]
            print_row(f"`{file}`", "`calib.npz`" if calibrates else "none", *results)
    print_row("float", "", *("" if result.float_top1 is None else f"{result.float_top1:.2f} %" for result in results))


def under_constraints(bench: Bench) -> None:
    rows = [("resnet20", "--max-drop 1"), ("kws", "--acc-bits 16")]
    rows += [(model, f"--weight-bits {bits}") for model in ("kws", "resnet20") for bits in (3, 2)]
    print_head(["Model", "Options"], ["Result", "Bits per weight"])
    for model, options in rows:
        result = bench.measure(model, options)
        print_row(model, f"`{options}`", result, f"{result.bits_per_weight:.2f}")
    for file in sorted((bench.zoo / "qat").glob("*.onnx")):
        result = bench.measure("resnet8", "", str(file))
        print_row(file.name, "", result, f"{result.bits_per_weight:.2f}")


def without_each_method(bench: Bench) -> None:
    settings = ["--bits 8", "--bits 4"]
    print_head(["Left out"], [f"`{options}`" for options in settings])
    for method in METHODS:
        changes = [bench.mean_sqnr(f"{each} --no-method {method}") - bench.mean_sqnr(each) for each in settings]
        print_row(f"`{method}`", *(f"{change:+.1f} dB" for change in changes))


TABLES = {
    "peers": against_peers,
    "files": by_file_and_samples,
    "constraints": under_constraints,
    "methods": without_each_method,
    "best": at_best_effort,
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--models", nargs="+", choices=ZOO, default=ZOO)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.tool, arguments.shared / "zoo", Path(work), arguments.models)
        for table in arguments.tables:
            TABLES[table](bench)


if __name__ == "__main__":
    main()
