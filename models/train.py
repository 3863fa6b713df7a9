"""Trains the example models on Fashion-MNIST and saves them with samples: train.py [DATA_FOLDER]

The data is Zalando Research's (MIT licence), as Debian's dataset-fashion-mnist installs it.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

CALIBRATION_SAMPLES = 256
EVALUATION_SAMPLES = 1000
BATCH = 64


def unit(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class Cnn(nn.Module):
    """Plain, residual and depthwise convolutions on raw pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = unit(1, 16, 3, stride=2)
        self.residual = nn.Sequential(unit(16, 16, 3), *unit(16, 16, 3)[:2])
        self.separable = nn.Sequential(
            unit(16, 16, 3, stride=2, groups=16), unit(16, 48, 1), unit(48, 48, 3, groups=48), unit(48, 64, 1)
        )
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.head = nn.Linear(64, 10)

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.stem((pixels - 73.0) / 90.0)
        x = self.separable(F.relu(x + self.residual(x)))
        return self.head(self.pool(x).flatten(1))


class Transformer(nn.Module):
    """Two attention layers over sixteen patches. It has no BatchNorm, so it needs samples."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(1, 32, 7, stride=7)
        self.positions = nn.Parameter(0.1 * torch.randn(16, 32))
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(32, 4, 64, 0.0, "gelu", batch_first=True, norm_first=True) for _ in range(2))
        )
        self.head = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 10))

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.patches(pixels / 255.0).flatten(2).transpose(1, 2) + self.positions
        return self.head(self.layers(x).mean(1))


def load(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), np.uint8)[
            header:
        ].copy()

    return read("images-idx3", 16).reshape(-1, 1, 28, 28), read("labels-idx1", 8)


def train(model: nn.Module, images: Tensor, labels: Tensor, epochs: int = 2) -> None:
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(images)).split(BATCH)]
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        F.cross_entropy(model(images[rows].float()), labels[rows].long()).backward()
        optimizer.step()
        schedule.step()
    model.eval()


def save(model: nn.Module, file: Path) -> None:
    program = torch.export.export(model, (torch.zeros(1, 1, 28, 28),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds the paths of the machine that trains.
    torch.export.save(program, file)


def main(data: str = "/usr/share/datasets/fashion-mnist") -> None:
    here = Path(__file__).parent
    images, labels = load(Path(data), "train")
    test_images, test_labels = load(Path(data), "t10k")
    np.savez_compressed(here / "fashion_calib.npz", pixels=images[:CALIBRATION_SAMPLES])
    np.savez_compressed(
        here / "fashion_eval.npz", pixels=test_images[:EVALUATION_SAMPLES], label=test_labels[:EVALUATION_SAMPLES]
    )
    for name, kind in (("fashion_cnn", Cnn), ("fashion_transformer", Transformer)):
        torch.manual_seed(0)
        model = kind()
        train(model, torch.from_numpy(images), torch.from_numpy(labels))
        save(model, here / f"{name}.pt2")
        answers = model(torch.from_numpy(test_images).float()).argmax(1).numpy()
        print(f"{name}: {100 * np.mean(answers == test_labels):.1f} % of the test set")


if __name__ == "__main__":
    main(*sys.argv[1:])
