#pragma once

#include <ATen/core/Tensor.h>

#include "ir/hir/evaluate.hpp"

namespace itc::quant {

/// A Conv's or Linear's weights as [groups][outputs][columns], the columns in the order of Moments; and back.
[[nodiscard]] at::Tensor as_matrices(const at::Tensor& weights, int64_t groups);
[[nodiscard]] at::Tensor from_matrices(const at::Tensor& matrices, const at::Tensor& like);

/// What a layer's input x in the quantized model, and the error r that it inherits, look like. r is what the float
/// model has at the layer's output, less what the float weights make of x.
struct Moments {
  int64_t rows = 0;       ///< How many dot products per output channel were seen.
  at::Tensor input_mean;  ///< [groups][columns]
  at::Tensor error_mean;  ///< [groups][outputs]
  at::Tensor covariance;  ///< Of x, lower triangle, [groups][columns][columns]. Undefined for very many columns.
  /// Of r with x, [2][groups][outputs][columns]: over all rows, and with the sign changed on half of them, which leaves
  /// only what is chance. Undefined if the covariance is.
  at::Tensor error_covariance;
};

/// Batches of one value in the float and in the quantized model.
struct Twins {
  hir::Tensors exact;
  hir::Tensors rounded;
};

/// `bits` is the width that the weights will have.
/// `addend` is the value that is added to the layer's output next, if any: the layer can make up for its error too.
[[nodiscard]] Moments measure_moments(const hir::Op& layer, int bits, const Twins& input, const Twins& addend = {});

}  // namespace itc::quant
