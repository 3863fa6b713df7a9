#pragma once

#include <memory>

#include "export/onnx/builder.hpp"
#include "ir/hir/graph.hpp"

namespace itc::onnx_export {

struct Factors {
  Id x;
  Id weights;
};

/// How a file of float operators says that a tensor is quantized. Every method returns a float value.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// x, clamped and rounded to the quantizer.
  virtual Id round(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) = 0;
  /// The same for an x that has just been rounded to another quantizer.
  virtual Id round_again(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) = 0;
  /// Marks an x whose elements all lie on the quantizer already.
  virtual Id carry(Id x, const Quantizer& quantizer) = 0;
  /// The result of a Softmax over `length` elements, made ready to be rounded to the quantizer.
  virtual Id before_rounding_shares(Id shares, const Quantizer& /*quantizer*/, int64_t /*length*/) { return shares; }
  /// The left operand of a MatMul, made ready to be multiplied.
  virtual Id before_product(Id x, const Quantizer& /*quantizer*/) { return x; }

  virtual Id constant(const at::Tensor& values, const Quantizer& quantizer) = 0;
  /// A Gather from a constant table.
  virtual Id look_up(const at::Tensor& table, const Quantizer& quantizer, Id indices, int64_t axis) = 0;
  /// These take weights that have a grid.
  virtual Id weights(const hir::Weights& weights) = 0;
  /// For a product that sums over the channels of a quantized input.
  virtual Factors dense_factors(Id x, const Quantizer& /*input*/, const hir::Weights& dense) {
    return {x, weights(dense)};
  }
  virtual Id bias(const hir::Weights& weights, float input_scale) = 0;
};

/// QuantizeLinear and DequantizeLinear. Activations are unsigned unless every zero point of the graph is 0.
[[nodiscard]] std::unique_ptr<Dialect> make_qdq_dialect(Builder& builder, const hir::Graph& graph, bool only_for_vnni);

/// QONNX's Quant.
[[nodiscard]] std::unique_ptr<Dialect> make_qonnx_dialect(Builder& builder);

}  // namespace itc::onnx_export
