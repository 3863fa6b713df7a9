"""Times the generated C beside ONNX Runtime and LiteRT, on one thread at batch 1. See docs/cpu-speed.md.

Needs the packages of bench/environment.yml. The status is 1 if the C and the interpreter differ.
"""

import argparse
import platform
import shutil
import statistics
import sys
from pathlib import Path

import cpu_runners
import numpy as np
from support import ZOO, argument_parser, call, print_head, print_row

PUBLIC = ["mobilenet_v2", "resnet18", "distilbert"]
HERE = Path(__file__).parent


def model_folder(args: argparse.Namespace, name: str) -> Path:
    if name in ZOO:
        return Path(args.shared, "zoo", name)
    exported = args.exported or args.work / "exported"
    if not (exported / name / "eval.npz").exists():
        call(sys.executable, HERE / "export_models.py", args.shared, exported, name)
    return Path(exported, name)


def quantize(args: argparse.Namespace, name: str, target: str, sample: Path) -> Path:
    """Also writes raw.npz, which holds the sample's integers in the interpreter."""
    model, folder = model_folder(args, name), Path(args.work, name, target)
    raw = folder / "raw.npz"
    if not raw.exists() or raw.stat().st_mtime < args.tool.stat().st_mtime:
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--target", target, "--input-layout", "nhwc", "--effort", args.effort, "--name", "model"]
        call(args.tool, model / "model.pt2", "--calib", model / "calib.npz", *options, "--format", "c", "-o", folder)
        call(args.tool, "run", folder, "--raw", "--input", sample, "-o", raw)
    return folder


def our_runner(args: argparse.Namespace, name: str, target: str, sample: Path) -> cpu_runners.Runner:
    folder = quantize(args, name, target, sample)
    raw = dict(np.load(folder / "raw.npz"))
    runner = cpu_runners.generated_c(folder, args.cc, raw)
    runner.prepare()
    if runner.run() != 0 or not np.array_equal(runner.output(), raw["output0"]):
        sys.exit(f"{name}: the C for {target} differs from the interpreter")
    return runner


def peer_runners(peers: Path) -> dict[str, cpu_runners.Runner]:
    feed = list(np.load(peers / "sample.npz").values())
    runners = {f"ORT {file.stem}": cpu_runners.onnx_runtime(file, feed) for file in sorted(peers.glob("*.onnx"))}
    expected = runners["ORT float"].output()
    for file in sorted(peers.glob("*.tflite")):
        runner = cpu_runners.lite_rt(file, np.load(peers / "litert_sample.npy"), peers / "trivial")
        runner.prepare()
        runner.run()
        tolerance = 1e-3 if file.stem == "float" else 0.3
        if np.linalg.norm(runner.output() - expected) > tolerance * np.linalg.norm(expected):
            sys.exit(f"{file} does not compute the model")
        runners[f"LiteRT {file.stem}"] = runner
    return runners


def measure(args: argparse.Namespace, name: str) -> dict[str, float]:
    peers = args.work / name / "peers"
    if not peers.exists():
        call(sys.executable, HERE / "cpu_peers.py", model_folder(args, name), peers, *["--litert"] * (name in ZOO))
    targets = ["host", *["x86-avx2"] * (name in ZOO and platform.machine() == "x86_64")]
    ours = {target: our_runner(args, name, target, peers / "sample.npz") for target in targets}
    return cpu_runners.microseconds(ours | peer_runners(peers), args.rounds)


def best(times: dict[str, float], peer: str) -> str | None:
    return min((name for name in times if name.startswith(peer)), key=times.__getitem__, default=None)


def print_table(results: dict[str, dict[str, float]], ours: str, peers: list[str]) -> None:
    print_head(["Model"], [f"{ours}, µs", *(title for peer in peers for title in (f"{peer}, µs", "Ratio"))])
    ratios: dict[str, list[float]] = {peer: [] for peer in peers}
    for name, times in results.items():
        cells = [f"{times[ours]:.1f}"]
        for peer in peers:
            fastest = best(times, peer)
            if fastest is None:
                cells += ["", ""]
                continue
            variant = fastest.removeprefix(peer).strip()
            cells += [
                f"{times[fastest]:.1f}" + (f" ({variant})" if variant else ""),
                f"{times[fastest] / times[ours]:.2f}",
            ]
            ratios[peer] += [times[fastest] / times[ours]] * (name in ZOO)
        print_row(name, *cells)
    if all(ratios.values()):
        means = (f"{statistics.geometric_mean(ratios[peer]):.2f}" for peer in peers)
        print_row("Zoo, geometric mean", "", *(cell for mean in means for cell in ("", mean)))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=ZOO + PUBLIC)
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/bench/cpu", help="keeps files between runs")
    parser.add_argument("--exported", type=Path, help="where export_models.py wrote its models (in the work folder)")
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--cc", default="cc", help="the C compiler")
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    results = {name: measure(args, name) for name in args.models}
    print_table(results, "host", ["ORT", "LiteRT"])
    if with_avx2 := {name: times for name, times in results.items() if "x86-avx2" in times}:
        print_table(with_avx2, "x86-avx2", ["ORT float"])


if __name__ == "__main__":
    main()
