"""Quantizing, and the result."""

from __future__ import annotations

import itertools
import json
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import CheckFailed, InputError
from ._options import Options, PathLike, words_of
from ._program import Server, output_of, run
from ._samples import batches_of, is_path, write_samples

if TYPE_CHECKING:
    from typing import Unpack

    import torch


@dataclass(frozen=True)
class Accuracy:
    """How close the integer model is to the float one. What does not apply to the model or the samples is None."""

    samples: int
    output_sqnr_db: list[float]
    median_sqnr_db: float
    agreement: float | None
    estimated_drop: float | None
    float_top1: float | None
    top1: float | None


def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="itc-quant-")


class QuantizedModel:
    """An integer model. `quantize` and `load` make one."""

    def __init__(self, folder: Path, summary: str = "", scratch: object = None) -> None:
        try:
            self.report: dict[str, Any] = json.loads((folder / "report.json").read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise InputError(f"{folder} is no folder that itc-quant wrote: {error}") from error
        self.folder = folder
        self.summary = summary or self.report["verdict"]
        self._names = [each["id"] for each in self.report["inputs"]]
        self._server = Server(folder)
        self._scratch = scratch

    def __repr__(self) -> str:
        return f"<QuantizedModel {self.report['name']}. {self.report['verdict']}>"

    def __call__(self, *inputs: Any, **by_name: Any) -> Any:
        """Runs a batch, and returns what the model does: one tensor or a tuple. Arrays in give arrays out."""
        batch = {**dict(zip(self._names, inputs, strict=False)), **by_name}
        if self._names and (set(batch) != set(self._names) or len(inputs) + len(by_name) != len(batch)):
            raise InputError(f"the model takes exactly these inputs: {', '.join(self._names)}")
        outputs = list(self.run(batch).values())
        if any(hasattr(each, "detach") for each in batch.values()):
            import torch

            outputs = [torch.from_numpy(each) for each in outputs]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, data: Any, *, raw: bool = False) -> dict[str, Any]:
        """The arrays of `itc-quant run` for tensors, a loader or a path: output0, output1 and so on."""
        with _scratch() as scratch:
            output = Path(scratch, "output.npz")
            self._server.ask(task="run", input=self._write(data, scratch), output=output, raw=raw)
            with np.load(output) as arrays:
                return dict(arrays)

    def evaluate(self, data: Any) -> Accuracy:
        """Compares with the float model on tensors, a loader or a path, and with the labels if there are any."""
        with _scratch() as scratch:
            reply = self._server.ask(task="evaluate", input=self._write(data, scratch), model=self.report["model"])
        return Accuracy(**reply)

    def export(self, folder: PathLike, **options: Unpack[Options]) -> QuantizedModel:
        """Writes the files and returns the model there. Options, such as another target, repeat the run with them."""
        folder = Path(folder).absolute()
        if options:
            settings = self.folder / f"{self.report['name']}.settings.toml"
            return _quantize(folder, ["--config", settings, *words_of(options)], self._scratch)
        self._server.ask(task="copy", to=folder, files=self.report["files"])
        return QuantizedModel(folder, self.summary, self._scratch)

    def verify(self) -> str:
        """Compiles and runs the C, and returns its cost in words. Raises CheckFailed if a bit differs."""
        return output_of("verify", self.folder)

    def _write(self, data: Any, scratch: str) -> Path:
        if not self._names:
            raise InputError(self.report["verdict"])
        return write_samples(data, self._names, Path(scratch, "samples"))


def load(folder: PathLike) -> QuantizedModel:
    """The model in a folder that `export` or the command line wrote."""
    return QuantizedModel(Path(folder).absolute())


def _quantize(folder: Path, words: list[Any], scratch: object) -> QuantizedModel:
    summary, error = run(*words, "-o", folder)
    if isinstance(error, CheckFailed):
        error.model = QuantizedModel(folder, summary, scratch)
    if error:
        raise error
    model = QuantizedModel(folder, summary, scratch)
    if model.report["accuracy"] is None:
        warnings.warn(model.report["verdict"], stacklevel=3)
    for warning in model.report["warnings"]:
        warnings.warn(warning, stacklevel=3)
    return model


def _example_for(calib: Any, options: Options) -> Any:
    """A batch for a module to be captured on, where the samples are no tensors."""
    if shapes := options.get("input_shape"):
        return tuple(np.zeros(shape, np.float32) for shape in (shapes if np.ndim(shapes[0]) else [shapes]))
    if calib is not None and Path(calib).suffix in (".npy", ".npz") and Path(calib).is_file():
        return np.load(calib, mmap_mode="r")
    if crop := options.get("crop"):
        return np.zeros((1, np.size(options.get("mean", (0, 0, 0))), *np.broadcast_to(crop, 2)), np.float32)
    raise InputError("a module needs tensors or a loader as its samples, or else `example` or `input_shape`")


def quantize(
    model: torch.nn.Module | PathLike,
    calib: Any = None,
    *,
    eval: Any = None,
    example: Any = None,
    **options: Unpack[Options],
) -> QuantizedModel:
    """Quantizes a live module, which stays as it is, or a model file.

    `calib` and `eval` are a tensor, a tuple or dict of tensors, a loader of those, or a path. A module is captured on
    the first sample of `example`, or else of `calib`. The files are temporary until they are exported.
    """
    if "output" in options:
        raise InputError("quantize has no output folder; call export on its result")
    scratch = _scratch()
    home = Path(scratch.name)
    if is_path(model):
        file = Path(str(model)).absolute()
        names = ["input"]
        if any(data is not None and not is_path(data) for data in (calib, eval)):
            names = _input_names(file, options)
    else:
        from ._capture import save_module

        if example is None and (calib is None or is_path(calib)):
            example = _example_for(calib, options)
        elif example is None:
            batches = batches_of(calib)
            if (example := next(batches, None)) is None:
                raise InputError("there are no samples")
            calib = itertools.chain([example], batches)
        file, names, shapes = save_module(model, example, home / "model")
        options["input_shape"] = shapes
    samples = {
        key: write_samples(data, names, home / key)
        for key, data in {"calib": calib, "eval": eval}.items()
        if data is not None
    }
    return _quantize(home / "result", [file, *words_of({**options, **samples})], scratch)


def _input_names(file: Path, options: Options) -> list[str]:
    listing = output_of("inspect", file, "--json", *words_of({"input_shape": options.get("input_shape")}))
    return [each["name"] for each in json.loads(listing)["inputs"]]
