"""Writes tensors and loaders to a file that the program reads, one batch at a time."""

import contextlib
import os
import sys
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ._errors import InputError

LABEL_KEYS = ("label", "labels")


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_array(data: Any) -> bool:
    return hasattr(data, "shape") and hasattr(data, "dtype")


def array_of(data: Any) -> np.ndarray:
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        return (data.float() if data.is_floating_point() else data).numpy(force=True)
    array = np.asarray(data)
    if array.dtype.kind not in "biuf":
        raise InputError(f"samples are tensors or arrays of numbers, not {type(data).__name__}")
    return array


def batches_of(data: Any) -> Iterator[Any]:
    """A tensor, a tuple and a dict are one batch; anything else that can be iterated over gives several."""
    if is_array(data) or isinstance(data, tuple | Mapping):
        return iter([data])
    # A loader's batch of inputs and labels is a list too, but of unlike tensors.
    if isinstance(data, list) and all(map(is_array, data)) and len({len(each.shape) for each in data}) > 1:
        return iter([data])
    torch = sys.modules.get("torch")
    if torch and isinstance(data, torch.utils.data.Dataset):
        data = torch.utils.data.DataLoader(data, batch_size=64)
    try:
        return iter(data)
    except TypeError:
        raise InputError(f"samples are tensors, a loader or a path, not {type(data).__name__}") from None


def items_of(batch: Any) -> list[Any]:
    return list(batch) if isinstance(batch, tuple | list) else [batch]


def _arrays_of(batch: Any, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The model's inputs, and `label` if what follows them is one class for each sample."""
    if isinstance(batch, Mapping):
        keys = [key for key in batch if key not in LABEL_KEYS]
        wanted = keys if len(keys) == len(names) == 1 else names
        items = [batch[key] for key in wanted if key in batch]
        labels = next((batch[key] for key in LABEL_KEYS if key in batch), None)
    else:
        items = items_of(batch)
        labels = items[len(names)] if len(items) > len(names) else None
    if len(items) < len(names):
        raise InputError(f"the model has the inputs {', '.join(names)}, and a batch holds {len(items)} of them")
    arrays = {name: array_of(item) for name, item in zip(names, items, strict=False)}
    if is_array(labels) and (classes := array_of(labels)).dtype.kind in "iu" and classes.shape[1:] in ((), (1,)):
        arrays["label"] = classes
    return arrays


class _GrowingArray:
    """An .npy file that batches are appended to. NumPy leaves room in the header for the first axis to grow."""

    def __init__(self, file: BinaryIO, like: np.ndarray) -> None:
        self._file, self._dtype, self._sample_shape, self._count = file, like.dtype, like.shape[1:], 0
        self.write_header()

    def write_header(self) -> None:
        self._file.seek(0)
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": (self._count, *self._sample_shape)}
        np.lib.format.write_array_header_1_0(self._file, header)

    def append(self, batch: np.ndarray) -> None:
        if (batch.dtype, batch.shape[1:]) != (self._dtype, self._sample_shape):
            raise InputError(
                f"one batch has {self._dtype} samples of the shape {self._sample_shape} and another {batch.dtype} "
                f"ones of {batch.shape[1:]}; pad or resize them to one size and type"
            )
        self._file.write(np.ascontiguousarray(batch).reshape(-1).data)
        self._count += len(batch)


def write_samples(data: Any, names: Sequence[str], stem: Path) -> Path:
    """The file with the samples for the named inputs: `data` itself if that is a path."""
    if is_path(data):
        return Path(data).absolute()
    columns: dict[str, _GrowingArray] = {}
    paths = {name: stem.with_suffix(f".{i}.npy") for i, name in enumerate([*names, "label"])}
    with contextlib.ExitStack() as files:
        for batch in batches_of(data):
            for name, array in _arrays_of(batch, names).items():
                if name not in columns:
                    columns[name] = _GrowingArray(files.enter_context(paths[name].open("wb")), array)
                columns[name].append(np.atleast_1d(array))
        for column in columns.values():
            column.write_header()
    if not columns:
        raise InputError("there are no samples")
    if len(columns) == 1:
        return paths[names[0]].rename(stem.with_suffix(".npy"))
    with zipfile.ZipFile(stem.with_suffix(".npz"), "w") as archive:
        for name in columns:
            archive.write(paths[name], f"{name}.npy")
            paths[name].unlink()
    return stem.with_suffix(".npz")
