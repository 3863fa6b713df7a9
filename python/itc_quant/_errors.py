"""One exception for each exit status of the program."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._model import QuantizedModel


class Error(Exception):
    """The base of this package's exceptions."""


class CheckFailed(Error):
    """The result missed a budget or the least SQNR, or its C differs from the interpreter."""

    model: QuantizedModel | None = None
    """What `quantize` made all the same, with its report."""


class InputError(Error, ValueError):
    """The model, the samples or an option cannot be used."""


class InternalError(Error, RuntimeError):
    """A bug of itc-quant."""


def error_for(status: int, message: str) -> Error:
    kind = {1: CheckFailed, 2: InputError}.get(status, InternalError)
    return kind(message.strip().removeprefix("itc-quant: ") or f"itc-quant ended with status {status}")
