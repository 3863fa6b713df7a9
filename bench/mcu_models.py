"""mcu_models.py FOLDER: saves three architectures with random weights, whose cycles do not depend on training."""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn


def conv_block(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        expand = [*conv_block(inputs, hidden, 1), nn.ReLU6()] if expansion > 1 else []
        depthwise = [*conv_block(hidden, hidden, 3, stride, hidden), nn.ReLU6()]
        self.body = nn.Sequential(*expand, *depthwise, *conv_block(hidden, outputs, 1))
        self.is_residual = stride == 1 and inputs == outputs

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.body(x)
        return x + y if self.is_residual else y


def mobilenet_v2() -> nn.Module:
    """At width 0.35."""
    layers = [*conv_block(3, 16, 3, 2), nn.ReLU6(), InvertedResidual(16, 8, 1, 1)]
    inputs = 8
    for outputs, repeats, stride in [(8, 2, 2), (16, 3, 2), (24, 4, 2), (32, 3, 1), (56, 3, 2), (112, 1, 1)]:
        for i in range(repeats):
            layers.append(InvertedResidual(inputs, outputs, stride if i == 0 else 1, 6))
            inputs = outputs
    head = [*conv_block(112, 1280, 1), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 10)]
    return nn.Sequential(*layers, *head)


class VisionTransformer(nn.Module):
    """4 layers of width 64 with 4 heads, on 65 tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 64, 4, 4)
        self.token = nn.Parameter(torch.randn(1, 1, 64) / 2)
        self.positions = nn.Parameter(torch.randn(1, 65, 64) / 2)
        layers = [
            nn.TransformerEncoderLayer(64, 4, 128, 0, "gelu", batch_first=True, norm_first=True) for _ in range(4)
        ]
        self.layers = nn.Sequential(*layers, nn.LayerNorm(64))
        self.head = nn.Linear(64, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens = torch.cat([self.token.expand(x.shape[0], -1, -1), self.patches(x).flatten(2).transpose(1, 2)], 1)
        logits: torch.Tensor = self.head(self.layers(tokens + self.positions)[:, 0])
        return logits


def audio_cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([40, 48, 48, 72, 72]):
        layers += [nn.Conv1d(inputs, outputs, 9, padding=4), nn.BatchNorm1d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(72, 12))


MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "mobilenet_v2": (mobilenet_v2, (3, 96, 96)),
    "vit": (VisionTransformer, (3, 32, 32)),
    "audio_cnn": (audio_cnn, (40, 98)),
}


def save(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    make, shape = MODELS[name]
    model, samples = make(), torch.randn(32, *shape)
    # BatchNorm takes its statistics from the samples, so that no channel is dead.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model(samples)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(model.eval(), (samples[:1].clone(),)), folder / "model.pt2")
    np.savez(folder / "calib.npz", input=samples.numpy())


if __name__ == "__main__":
    for model_name in MODELS:
        save(model_name, Path(sys.argv[1]) / model_name)
