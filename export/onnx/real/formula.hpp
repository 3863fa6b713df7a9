#pragma once

#include "export/onnx/builder.hpp"
#include "ir/hir/function.hpp"

namespace itc::onnx_export {

/// A Relu, a Clip, or nothing. The limits may be infinite.
Id clamp_real(Builder& builder, Id x, double low, double high, at::ScalarType type = at::kFloat);

/// One step, on operands of the given type.
Id write_step(Builder& builder, const hir::Step& step, Id x, Id y, at::ScalarType type);

/// The formula of a kFloat or kLong x, in that type.
Id write_formula(Builder& builder, const hir::Formula& formula, Id x, at::ScalarType type);

}  // namespace itc::onnx_export
