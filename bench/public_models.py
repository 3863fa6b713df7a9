"""Exports public models, quantizes them, judges the integer model against PyTorch, verifies the C, and prints a table.

Needs the packages of bench/environment.yml. The status is 1 if a model misses its bar.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers.modeling_outputs  # noqa: F401  torch.export.load needs its classes registered.
from export_models import MODELS, Arrays, call_arguments, export
from support import argument_parser, measured, print_head, print_row
from torch.utils._pytree import tree_leaves

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Verdict:
    text: str
    holds: bool


def sqnr_db(expected: np.ndarray, got: np.ndarray) -> float:
    return float(20 * np.log10(np.linalg.norm(expected) / np.linalg.norm(expected - got)))


def top1(expected: np.ndarray, got: np.ndarray, samples: Arrays) -> Verdict:
    before, after = (100 * np.mean(logits.argmax(1) == samples["label"]) for logits in (expected, got))
    return Verdict(f"top-1 {before:.2f} % to {after:.2f} %", after >= before - 1)


def cosine(expected: np.ndarray, got: np.ndarray, samples: Arrays) -> Verdict:
    """Of the sentence embeddings, which are the means over the real tokens."""
    a, b = (torch.from_numpy((tokens * samples["attention_mask"][..., None]).sum(1)) for tokens in (expected, got))
    mean = torch.cosine_similarity(a, b).mean().item()
    return Verdict(f"mean cosine {mean:.4f}", mean >= 0.99)


def perplexity(expected: np.ndarray, got: np.ndarray, samples: Arrays) -> Verdict:
    def of(logits: np.ndarray) -> float:
        pairs = zip(torch.from_numpy(logits), torch.from_numpy(samples["input_ids"]), strict=True)
        return float(np.exp(np.mean([torch.nn.functional.cross_entropy(rows[:-1], ids[1:]) for rows, ids in pairs])))

    before, after = of(expected), of(got)
    return Verdict(f"perplexity {before:.1f} to {after:.1f}", after <= 1.03 * before)


JUDGES: dict[str, Callable[[np.ndarray, np.ndarray, Arrays], Verdict]] = {
    "resnet18": top1,
    "vit": top1,
    "distilbert": top1,
    "minilm": cosine,
    "distilgpt2": perplexity,
    "whisper_encoder": lambda expected, got, _: Verdict("", sqnr_db(expected, got) >= 25),
}


def float_outputs(model: Path, samples: Arrays) -> np.ndarray:
    module = torch.export.load(model).module()
    results = []
    with torch.no_grad():
        for index in range(len(next(iter(samples.values())))):
            positional, named = call_arguments(samples, index)
            results.append(tree_leaves(module(*positional, **named))[0].numpy())
    return np.concatenate(results)


def measure(name: str, options: argparse.Namespace) -> bool:
    """Prints the model's row, and says whether it holds."""
    source, out = options.models / name, options.out / name
    if not (source / "eval.npz").exists():
        export(name, options.shared, source)
    out.mkdir(parents=True, exist_ok=True)
    for split in ("calib", "eval"):
        samples = {key: array[: options.samples] for key, array in np.load(source / f"{split}.npz").items()}
        np.savez(out / split, allow_pickle=False, **samples)

    tool, folder = options.tool, out / "quant"
    settings = ("--effort", options.effort, "--target", options.target, "--min-sqnr", 0)
    quantizing = measured(tool, source / "model.pt2", "--calib", out / "calib.npz", "-o", folder, *settings)
    running = measured(tool, "run", folder, "--input", out / "eval.npz", "-o", out / "results.npz")
    verifying = measured(tool, "verify", folder)

    expected, got = float_outputs(source / "model.pt2", samples), np.load(out / "results.npz")["output0"]
    verdict = JUDGES[name](expected, got, samples) if name in JUDGES else Verdict("random weights", True)
    megabytes = (folder / "model.itc").stat().st_size / 1e6
    result = verdict.text + ("" if verdict.holds else " (misses its bar)")
    figures: tuple[float, ...] = (sqnr_db(expected, got), megabytes, quantizing.cpu_seconds, quantizing.peak_mib / 1024)
    figures += (1000 * running.cpu_seconds / len(got), verifying.cpu_seconds)
    print_row(name, result, *(f"{figure:.1f}" for figure in figures))
    return verdict.holds


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(MODELS)} (all), or any torchvision classifier")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models", help="keeps the exported models")
    parser.add_argument("--out", type=Path, default=ROOT / "build/public_models")
    parser.add_argument("--samples", type=int, help="use only so many to calibrate, and so many to evaluate")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--target", default="host")
    options = parser.parse_args()
    costs = ["Quantize, CPU s", "Peak GiB", "Run, CPU ms a sample", "Verify, CPU s"]
    print_head(["Model", "Result"], ["SQNR, dB", ".itc, MB", *costs])
    verdicts = [measure(name, options) for name in options.names or MODELS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
