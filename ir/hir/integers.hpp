#pragma once

// Between tensors of reals, tensors of integers and the constants of an integer program.

#include <ATen/core/Tensor.h>

#include "ir/lir/program.hpp"
#include "scaling/quantizer.hpp"

namespace itc::hir {

/// Quantizer::quantize of each element of a float32 tensor, as int64.
[[nodiscard]] at::Tensor quantize(const at::Tensor& reals, const Quantizer& quantizer);

/// kChar, kShort or kInt.
[[nodiscard]] at::ScalarType scalar_type(lir::Type type);

/// A constant's elements as a 1-D tensor that borrows them.
[[nodiscard]] at::Tensor elements_of(const lir::Tensor& constant);

}  // namespace itc::hir
