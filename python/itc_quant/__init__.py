"""Turns a trained PyTorch model into integer-only ONNX and C.

    model = itc_quant.quantize(module, loader, bits=8, narrow=True)
    model.export("firmware/model", target="cortex-m4")

The work is done by the program itc-quant in a process of its own, so its LibTorch never meets yours.
"""

from ._errors import CheckFailed, Error, InputError, InternalError
from ._model import Accuracy, QuantizedModel, load, quantize
from ._options import Options

__all__ = [
    "Accuracy",
    "CheckFailed",
    "Error",
    "InputError",
    "InternalError",
    "Options",
    "QuantizedModel",
    "load",
    "quantize",
]
