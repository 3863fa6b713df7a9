"""Exports public models, unedited, with samples: export_models.py SHARED OUT [NAME...]

Each OUT/NAME gets model.pt2, calib.npz and eval.npz. Needs the packages of bench/environment.yml.
"""

import csv
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from PIL import Image

Arrays = dict[str, np.ndarray]
Prepared = tuple[torch.nn.Module, Arrays, Arrays]
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
TOKENS = 64


def photos(shared: Path, mean: tuple[float, ...], std: tuple[float, ...], count: int = 1000) -> tuple[Arrays, Arrays]:
    """A seeded shuffle of the photos: 128 in 1000 calibrate, and the rest evaluate."""
    files = sorted((shared / "zoo/photos").glob("*/*.jpg"))
    labels = np.random.default_rng(0).permutation(len(files))[:count]
    pixels = np.stack([np.asarray(Image.open(files[label]).convert("RGB")) for label in labels])
    images = ((pixels / np.float32(255) - np.float32(mean)) / np.float32(std)).transpose(0, 3, 1, 2).copy()
    split = max(16, count * 128 // 1000)
    return {"input": images[:split]}, {"input": images[split:], "label": labels[split:]}


def sentences(shared: Path, name: str, split: str) -> tuple[list[str], np.ndarray, Any]:
    with open(shared / f"zoo/sst2/{split}.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    labels = np.array([int(row["label"]) for row in rows])
    return [row["sentence"] for row in rows], labels, transformers.AutoTokenizer.from_pretrained(name)


def encoder(name: str, kind: Any, labelled: bool, shared: Path) -> Prepared:
    def encode(split: str) -> Arrays:
        texts, labels, tokenizer = sentences(shared, name, split)
        tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np")
        arrays = {key: tokens[key] for key in ("input_ids", "attention_mask")}
        return arrays | ({"label": labels} if labelled and split == "dev" else {})

    return kind.from_pretrained(name, return_dict=False), encode("train"), encode("dev")


def language_model(name: str, shared: Path) -> Prepared:
    def encode(split: str) -> Arrays:
        texts, _, tokenizer = sentences(shared, name, split)
        ids = np.array(tokenizer(" ".join(texts))["input_ids"])
        return {"input_ids": ids[: len(ids) // TOKENS * TOKENS].reshape(-1, TOKENS)[:64]}

    return transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False), encode("train"), encode("dev")


def resnet18(shared: Path) -> Prepared:
    return timm.create_model("resnet18.a1_in1k", pretrained=True), *photos(shared, *IMAGENET)


def vit(shared: Path) -> Prepared:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return model, *photos(shared, (0.5,) * 3, (0.5,) * 3)


def whisper_encoder(_shared: Path) -> Prepared:
    """There is no speech among the samples, so it hears gliding harmonic tones in noise."""
    name = "openai/whisper-tiny"
    random = np.random.default_rng(0)
    time = np.arange(16000 * 10) / 16000

    def tones() -> np.ndarray:
        pitch = random.uniform(90, 250) * (1 + 0.2 * np.sin(random.uniform(2, 9) * time))
        phase = 2 * np.pi * np.cumsum(pitch) / 16000
        voice = sum(random.uniform() / k * np.sin(k * phase) for k in range(1, 20))
        return 0.1 * voice * np.sin(random.uniform(5, 15) * time) ** 2 + 0.003 * random.normal(size=time.size)

    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    features = extractor([tones() for _ in range(12)], sampling_rate=16000, return_tensors="np")["input_features"]
    return transformers.AutoModel.from_pretrained(name).encoder, {"input": features[:8]}, {"input": features[8:]}


def untrained(name: str, shared: Path) -> Prepared:
    """Random weights, with BatchNorm statistics taken from the calibration samples."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name)
    calib, held = photos(shared, *IMAGENET, count=20)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.from_numpy(calib["input"]))
    return model, calib, {"input": held["input"]}


UNTRAINED = "mobilenet_v2 mobilenet_v3_small efficientnet_b0 shufflenet_v2_x1_0 squeezenet1_1 densenet121"
UNTRAINED += " regnet_y_400mf convnext_tiny swin_t"
MODELS: dict[str, Callable[[Path], Prepared]] = {
    "resnet18": resnet18,
    "distilbert": partial(
        encoder,
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        transformers.AutoModelForSequenceClassification,
        True,
    ),
    "minilm": partial(encoder, "sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel, False),
    "vit": vit,
    **{name: partial(untrained, name) for name in UNTRAINED.split()},
    "distilgpt2": partial(language_model, "distilbert/distilgpt2"),
    "whisper_encoder": whisper_encoder,
}


def call_arguments(samples: Arrays, index: int) -> tuple[tuple[torch.Tensor, ...], dict[str, torch.Tensor]]:
    """One sample, as the model takes it by position and by name."""
    named = {key: torch.from_numpy(array[index : index + 1].copy()) for key, array in samples.items() if key != "label"}
    return (named.pop("input"),) if "input" in named else (), named


def export(name: str, shared: Path, folder: Path) -> None:
    """A name that MODELS lacks is that of a torchvision classifier."""
    model, calib, held = MODELS.get(name, partial(untrained, name))(shared)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(model.eval(), *call_arguments(calib, 0)), folder / "model.pt2")
    for split, arrays in (("calib", calib), ("eval", held)):
        np.savez(folder / split, allow_pickle=False, **arrays)


def main(shared: str, out: str, *names: str) -> None:
    for name in names or MODELS:
        export(name, Path(shared), Path(out) / name)
        print(Path(out) / name, flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
