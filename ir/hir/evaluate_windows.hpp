#pragma once

// Sliding windows in float. Tensors have a leading sample axis, as in evaluate.hpp.

#include <ATen/core/Tensor.h>

#include "ir/hir/ops.hpp"

namespace itc::hir {

/// Pads as many trailing axes as there are amounts.
[[nodiscard]] at::Tensor pad_last_axes(const at::Tensor& x, const Shape& before, const Shape& after, double value);

/// The convolution's input with its padding in place, as [samples * batch][channels][spatial axes].
[[nodiscard]] at::Tensor padded_input(const Conv& op, const at::Tensor& x);

[[nodiscard]] at::Tensor convolve(const Conv& op, const at::Tensor& x);
[[nodiscard]] at::Tensor pool(const Pool& op, const at::Tensor& x);

}  // namespace itc::hir
