#pragma once

// Each oracle returns if all is well, and otherwise throws an exception that says what it saw.

#include <fmt/format.h>

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "fuzz/model.hpp"
#include "fuzz/onnx_runtime/client.hpp"
#include "ir/hir/evaluate.hpp"
#include "lowering/lower.hpp"

namespace itc::fuzz {

using IntegerSamples = std::vector<std::vector<lir::Bytes>>;

/// Each sample's outputs, cut to their length where that depends on the data.
[[nodiscard]] std::vector<hir::Tensors> run_graph(const hir::Graph& graph, const hir::Tensors& samples,
                                                  const hir::Hook& hook = {});

/// The float graph gives what LibTorch gave, as far as float32 rounding lets the model have one answer.
void check_against_libtorch(const hir::Graph& graph, const Model& model);

/// Each integer operator is as close to the float one, on the same operands, as its scales allow.
void check_operators(const hir::Graph& quantized, const lowering::Lowered& lowered, const IntegerSamples& samples);

/// The two programs give the same bits.
void check_same_results(const lir::Program& a, const lir::Program& b, const IntegerSamples& samples);

/// The integer ONNX gives the interpreter's bits.
void check_integer_onnx(OnnxRuntime& runtime, const lir::Program& program, const IntegerSamples& samples,
                        const std::filesystem::path& folder);

/// The QDQ ONNX follows the quantized graph, for single samples and for a batch.
void check_qdq_onnx(OnnxRuntime& runtime, const hir::Graph& quantized, const hir::Tensors& samples,
                    const std::filesystem::path& folder);

template <class... Args>
void expect(bool holds, fmt::format_string<Args...> text, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(text, std::forward<Args>(args)...));
}

/// The largest difference; infinite for tensors of different shapes, or with NaN.
[[nodiscard]] double distance(const at::Tensor& a, const at::Tensor& b);

}  // namespace itc::fuzz
