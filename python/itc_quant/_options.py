"""The program's options as keyword arguments."""

import os
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, Literal, TypedDict

PathLike = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The options of docs/options.md, with underscores for dashes."""

    input_shape: Sequence[int] | Sequence[Sequence[int]]
    input_range: Sequence[float] | Sequence[Sequence[float]]
    resize: int | Sequence[int]
    crop: int | Sequence[int]
    interpolation: Literal["bilinear", "bicubic"]
    white: float
    mean: float | Sequence[float]
    std: float | Sequence[float]
    bits: int
    weight_bits: int
    act_bits: int
    layer_bits: Mapping[str, int]
    layer_weight_bits: Mapping[str, int]
    layer_act_bits: Mapping[str, int]
    narrow: bool
    narrow_acts: bool
    scale: Literal["float", "pot"]
    granularity: Literal["channel", "tensor"]
    symmetric: bool
    strict_bits: bool
    acc_bits: int
    effort: Literal["fast", "normal", "best"]
    max_drop: float
    min_sqnr: float
    calibrator: Literal["auto", "minmax", "percentile", "mse"]
    percentile: float
    no_method: str | Sequence[str]
    no_rewrite: str | Sequence[str]
    format: str | Sequence[str]
    target: str
    input_layout: Literal["model", "nhwc"]
    ram: int | str
    flash: int | str
    name: str
    verify: bool
    config: PathLike


def _texts_of(value: Any) -> list[str]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, Mapping):
        return [f"{pattern}={bits}" for pattern, bits in value.items()]
    if not isinstance(value, list | tuple | set):
        return [] if value is None else [str(value)]
    if value and all(isinstance(item, Number) for item in value):
        return [",".join(map(str, value))]
    return [text for item in value for text in _texts_of(item)]


def words_of(options: Mapping[str, Any]) -> list[str]:
    """The options as a command line, which the program checks."""
    return [f"--{key.replace('_', '-')}={text}" for key, value in options.items() for text in _texts_of(value)]
