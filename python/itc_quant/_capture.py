"""Saves a live module with the user's own PyTorch, in a form that the program reads."""

import contextlib
import copy
import inspect
import json
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ._errors import InputError
from ._program import output_of
from ._samples import LABEL_KEYS, array_of, items_of

Inputs = tuple[tuple[torch.Tensor, ...], dict[str, torch.Tensor]]


def _parameters(module: torch.nn.Module) -> dict[str, bool]:
    """Whether each named parameter of `forward` is required."""
    if isinstance(module, torch.jit.ScriptModule):
        return {each.name: not each.has_default_value() for each in module.forward.schema.arguments[1:]}
    every = inspect.signature(module.forward).parameters.values()
    named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return {each.name: each.default is each.empty for each in named}


def _samples_of(module: torch.nn.Module, batch: Any) -> list[Inputs]:
    """The arguments of `forward` for the first few samples of a batch."""
    parameters = _parameters(module)
    if isinstance(batch, Mapping):
        keys = [key for key in batch if key not in LABEL_KEYS]
        by_name = {key: batch[key] for key in parameters if key in keys}
        in_order = [] if by_name else [batch[key] for key in keys]
    else:
        items, count = items_of(batch), max(sum(parameters.values()), 1)
        by_name, in_order = {}, items[:count]
        if len(parameters) > count and len(items) > count and len(getattr(items[count], "shape", ())) > 1:
            raise InputError(
                f"item {count} of a batch may be a target or the optional input {list(parameters)[count]}; "
                "give batches as dicts, with the names of forward's parameters as keys"
            )
    arrays = [array_of(item) for item in (*in_order, *by_name.values())]
    if not arrays or any(array.ndim == 0 or len(array) == 0 for array in arrays):
        raise InputError("there are no samples; they lie along the first axis of each tensor")

    def sample(item: Any, row: int) -> torch.Tensor:
        tensor = torch.tensor(array_of(item[row : row + 1]))
        return tensor.float() if tensor.is_floating_point() or tensor.dtype == torch.uint8 else tensor

    return [
        (tuple(sample(item, row) for item in in_order), {key: sample(item, row) for key, item in by_name.items()})
        for row in range(min(4, *map(len, arrays)))
    ]


@contextlib.contextmanager
def _for_inference(module: torch.nn.Module) -> Iterator[torch.nn.Module]:
    """The module in eval mode, in float32 and on the CPU. The user's own ends as it was."""
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # What torch.compile wraps.
    tensors = [*module.parameters(), *module.buffers()]
    if any(not each.is_cpu or (each.is_floating_point() and each.dtype != torch.float32) for each in tensors):
        module = copy.deepcopy(module).cpu().float()
    modes = [(part, getattr(part, "training", False)) for part in module.modules()]
    try:
        with contextlib.suppress(NotImplementedError):  # An exported module has its mode built in.
            module.eval()
        yield module
    finally:
        for part, was_training in modes:
            if was_training:
                part.training = True


def _export(module: torch.nn.Module, samples: list[Inputs], stem: Path) -> Path:
    torch.export.save(torch.export.export(module, *samples[0]), stem.with_suffix(".pt2"))
    return stem.with_suffix(".pt2")


def _trace(module: torch.nn.Module, samples: list[Inputs], stem: Path) -> Path:
    if not isinstance(module, torch.jit.ScriptModule):
        examples = [by_name or in_order for in_order, by_name in samples]
        keyword = "example_kwarg_inputs" if samples[0][1] else "example_inputs"
        # A value that leaves PyTorch, as through item(), would become a constant.
        warnings.filterwarnings("error", "Converting a tensor to a (Python number|Python list|NumPy array)")
        module = torch.jit.trace(module, **{keyword: examples[0]}, check_inputs=examples, strict=False)
    torch.jit.save(module, str(stem.with_suffix(".pt")))
    return stem.with_suffix(".pt")


def _depends_on_data(error: BaseException) -> bool:
    """Whether torch.export met a branch on a tensor's value, which a trace would silently bake in."""
    return "GuardOnDataDependent" in type(error).__name__ or any(
        sign in str(error).lower() for sign in ("data-dependent", "dynamic control flow")
    )


def save_module(module: Any, batch: Any, stem: Path) -> tuple[Path, list[str], list[list[int]]]:
    """The model file, and the names and shapes of its inputs.

    The format of torch.export changes between versions of PyTorch. Where the program cannot read it, a trace serves.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"the model is a torch.nn.Module or the path of a model file, not {type(module).__name__}")
    errors: list[Exception] = []
    with _for_inference(module) as module, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        samples = _samples_of(module, batch)
        in_order, by_name = samples[0]
        shapes = [list(tensor.shape) for tensor in (*in_order, *by_name.values())]
        try:
            with torch.no_grad():
                module(*copy.deepcopy(in_order), **copy.deepcopy(by_name))
        except Exception as error:
            raise InputError(f"the model fails on a sample of the shape {shapes}: {error}") from error
        for save in (_trace,) if isinstance(module, torch.jit.ScriptModule) else (_export, _trace):
            try:
                file = save(module, samples, stem)
                hints = [f"--input-shape={shape}" for shape in shapes] if save is _trace else []
                inputs = json.loads(output_of("inspect", file, "--json", *hints))["inputs"]
                return file, [each["name"] for each in inputs], [each["shape"] for each in inputs]
            except Exception as error:
                if save is _export and not isinstance(error, InputError) and _depends_on_data(error):
                    raise InputError("the model branches on the values of a tensor; use torch.where") from error
                errors.append(error)
    # The program's own complaint about the later file is the one that names an operator.
    cause = next((error for error in reversed(errors) if isinstance(error, InputError)), errors[0])
    raise InputError(f"the model cannot be converted: {cause}") from cause
