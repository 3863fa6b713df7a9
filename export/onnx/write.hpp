#pragma once

#include <filesystem>

#include "ir/hir/graph.hpp"
#include "ir/lir/program.hpp"

namespace itc::onnx_export {

/// Float operators between QuantizeLinear and DequantizeLinear. Values without a quantizer stay in float, which is how
/// a model with quantized weights only is written. Unless `only_for_vnni`, it avoids the kernels of ONNX Runtime that
/// saturate on other x86 processors.
void write_qdq(const hir::Graph& graph, const std::filesystem::path& file, bool only_for_vnni = false);

/// The same model with QONNX's Quant nodes, for FINN and hls4ml.
void write_qonnx(const hir::Graph& graph, const std::filesystem::path& file);

/// Integer tensors only, equal to the interpreter bit for bit.
void write_integer(const lir::Program& program, const std::filesystem::path& file);

}  // namespace itc::onnx_export
