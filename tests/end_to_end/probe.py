"""A model that returns its input, so that tests can see what the tool has read."""

from pathlib import Path

import numpy as np
from harness import itc, save_case


def make_probe(folder, *samples, options=()):
    """Quantizes the identity at 16 bits, for inputs with the shapes and ranges of the samples."""
    import torch

    class One(torch.nn.Module):
        def forward(self, x):
            return x + 0

    class Two(torch.nn.Module):
        def forward(self, x, mask):
            return x + 0, mask + 0

    tensors = [torch.as_tensor(sample) for sample in samples]
    case = save_case(folder, One() if len(samples) == 1 else Two(), *tensors, kind="trace", eval_count=1)
    exact = ["--bits", 16, "--calibrator", "minmax", "--effort", "fast", "--format", "c"]
    return case.quantize(*exact, *options, out=folder / "out").folder


def spanning(low, high, *shape):
    return np.stack([np.full(shape, value, np.float32) for value in (low, high, high)])


def read(probe, data, *options):
    """The first input as the tool has read it, and what the tool said about it."""
    done = itc("run", probe, "--input", data, "-o", "seen.npz", *options)
    with np.load("seen.npz") as arrays:
        return arrays["output0"], done.stderr


def refusal(probe, data, *options):
    message = itc("run", probe, "--input", data, "-o", "refused.npz", *options, status=2).stderr
    assert Path(data).name in message and not Path("refused.npz").exists()
    return message
