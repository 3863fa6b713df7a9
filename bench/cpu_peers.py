"""Makes the peers' float and int8 files of a model: cpu_peers.py MODEL_FOLDER OUT [--litert]"""

import shutil
import sys
from pathlib import Path
from typing import Any

import litert_files
import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.transformers import optimizer

CALIBRATION_SAMPLES = 16
HINTS = {"DefaultTensorType": onnx.TensorProto.FLOAT}


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: dict[str, np.ndarray]) -> None:
        self.feeds = ({name: array[i : i + 1] for name, array in samples.items()} for i in range(CALIBRATION_SAMPLES))

    def get_next(self) -> Any:
        return next(self.feeds, None)


def write_onnx_files(module: torch.nn.Module, samples: dict[str, np.ndarray], out: Path) -> None:
    example = {name: torch.from_numpy(array[:1]) for name, array in samples.items()}
    positional = (example.pop("input"),) if "input" in example else ()
    plain, prepared = out / "float.onnx", out / "prepared.tmp"
    torch.onnx.export(
        module, positional, plain, kwargs=example, input_names=list(samples), external_data=False, verbose=False
    )
    if "input_ids" in samples:
        fused = optimizer.optimize_model(str(plain), "bert", opt_level=0)
        # The quantizer transposes weights, and then fails on their recorded shapes.
        del fused.model.graph.value_info[:]
        fused.save_model_to_file(str(prepared))
        quantization.quantize_dynamic(prepared, out / "dynamic int8.onnx", extra_options=HINTS)
    else:
        quantization.quant_pre_process(plain, prepared, skip_symbolic_shape=True)
    for name, form in (("QDQ", quantization.QuantFormat.QDQ), ("QOperator", quantization.QuantFormat.QOperator)):
        quantization.quantize_static(
            plain if "input_ids" in samples else prepared,
            out / f"{name} int8.onnx",
            Reader(samples),
            form,
            op_types_to_quantize=["MatMul"] if "input_ids" in samples else None,
            per_channel=name == "QDQ",
            activation_type=quantization.QuantType.QUInt8,
        )
    prepared.unlink()


def main(model: Path, out: Path, with_litert: bool) -> None:
    samples = {name: array[:CALIBRATION_SAMPLES] for name, array in np.load(model / "calib.npz").items()}
    if "input" in samples:
        samples = {"input": samples["input"].astype(np.float32)}
    module = torch.export.load(model / "model.pt2").module()
    unfinished = out.with_suffix(".tmp")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    write_onnx_files(module, samples, unfinished)
    np.savez(unfinished / "sample", allow_pickle=False, **{name: array[:1] for name, array in samples.items()})
    for name in ("float", "int8") if with_litert else ():
        content, sample = litert_files.convert(module, samples["input"], name == "int8")
        (unfinished / f"{name}.tflite").write_bytes(content)
        np.save(unfinished / "litert_sample", sample)
    if with_litert:
        (unfinished / "trivial").write_bytes(litert_files.trivial())
    unfinished.rename(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--litert" in sys.argv)
