#pragma once

#include <ATen/core/Tensor.h>

namespace itc::frontend {

/// Whether two results have one shape and differ by no more than `tolerance` plus the part `relative` of the largest
/// expected magnitude. Integers must be equal. Where NaN is expected, anything will do.
[[nodiscard]] bool agree(const at::Tensor& expected, const at::Tensor& actual, double relative, double tolerance = 0);

}  // namespace itc::frontend
