#pragma once

// The operators that sum products, on MatMulInteger and ConvInteger.

#include "export/onnx/integer/site.hpp"

namespace itc::onnx_export {

/// The sums of (x - zero_point) [rows][depth] times the constant weights [columns][depth].
[[nodiscard]] Term linear(const Term& x, int64_t zero_point, const at::Tensor& weights);

void write(const lir::Conv& op, const IntegerSite& site);
void write(const lir::MatMul& op, const IntegerSite& site);

/// The padding after an axis that its last window needs.
[[nodiscard]] int64_t pad_after(const lir::Window& window);

}  // namespace itc::onnx_export
