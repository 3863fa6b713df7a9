#pragma once

// Arithmetic on values, with PyTorch's broadcasting. Mixed types meet in the wider of kBool, kLong and kFloat.

#include "frontend/trace/value.hpp"

namespace itc::frontend {

[[nodiscard]] Value cast(const Value& x, at::ScalarType type);

[[nodiscard]] Value unary(const Value& x, hir::Function function, double p = 0, double q = 0);
[[nodiscard]] Value operator+(const Value& a, const Value& b);
[[nodiscard]] Value operator-(const Value& a, const Value& b);
[[nodiscard]] Value operator*(const Value& a, const Value& b);
[[nodiscard]] Value operator/(const Value& a, const Value& b);
[[nodiscard]] Value maximum(const Value& a, const Value& b);
[[nodiscard]] Value minimum(const Value& a, const Value& b);

/// x * factor, or x itself for a factor of 1.
[[nodiscard]] Value scaled(const Value& x, const at::Scalar& factor);

[[nodiscard]] Value compare(hir::Compare::Relation relation, const Value& a, const Value& b);
[[nodiscard]] Value less(const Value& a, const Value& b);
[[nodiscard]] Value equal(const Value& a, const Value& b);
[[nodiscard]] Value logical_not(const Value& x);
[[nodiscard]] Value where(const Value& condition, const Value& a, const Value& b);

/// Keeps the reduced axes. No axes means all.
[[nodiscard]] Value reduce(const Value& x, hir::Reduce::Kind kind, Shape axes);

/// Constant weights, with the grid that training gave them if there is one scale for each row.
[[nodiscard]] hir::Weights weights_from(const Value& values, const Value& bias);

/// x times the transposed weight, plus a bias if that is defined. Any of them may depend on the input.
[[nodiscard]] Value linear(const Value& x, const Value& weight, const Value& bias = {});
[[nodiscard]] Value matmul(const Value& a, const Value& b);

/// The bits that hold every integer from `min` to `max`.
[[nodiscard]] int bits_for(int64_t min, int64_t max);

}  // namespace itc::frontend
