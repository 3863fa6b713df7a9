#pragma once

#include <ATen/core/Tensor.h>

namespace itc::hir {

/// at::linear for float32, differentiable, but over twice as fast for large matrices on processors that MKL neglects.
[[nodiscard]] at::Tensor apply_weights(const at::Tensor& x, const at::Tensor& weights, const at::Tensor& bias = {});

}  // namespace itc::hir
