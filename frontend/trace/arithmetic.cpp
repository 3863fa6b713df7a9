#include "frontend/trace/arithmetic.hpp"

#include <ATen/ATen.h>

#include <bit>
#include <limits>

#include "frontend/trace/layout.hpp"

namespace itc::frontend {
namespace {

using hir::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Constants beyond this are masks, which stay as they are written.
constexpr double kLargestFactor = 1e30;
/// float32 holds every integer up to here.
constexpr double kLargestExactInteger = 1 << 24;

at::ScalarType common_type(const Value& a, const Value& b) { return at::promote_types(a.type(), b.type()); }

/// A constant without the axes along which it repeats and which the other operand supplies.
Value without_repeats(const Value& x, const Value& other) {
  if (!x.is_constant()) return x;
  at::Tensor tensor = x.example;
  for (int64_t axis = -std::min(x.rank(), other.rank()); axis < 0; ++axis) {
    if (tensor.size(axis) == 1 || tensor.size(axis) != other.size(axis)) continue;
    const at::Tensor first = tensor.narrow(axis, 0, 1);
    if (first.expand_as(tensor).equal(tensor)) tensor = first;
  }
  return tensor;
}

/// x * scale + shift as one Affine, if the constants vary along at most one of x's axes.
std::optional<Value> as_affine(const Value& x, const at::Tensor& scale, const at::Tensor& shift) {
  const Shape shape = at::infer_size(x.shape(), at::infer_size(scale.sizes(), shift.sizes()));
  const at::Tensor& varying = scale.dim() > shift.dim() ? scale : shift;
  const at::IntArrayRef sizes = varying.sizes();
  const auto* longest = std::ranges::max_element(sizes);
  const bool is_scalar = varying.numel() == 1;
  if (element_count(shape) != x.count() || (!is_scalar && *longest != varying.numel())) return std::nullopt;
  const double limit = x.type() == at::kFloat ? kLargestFactor : kLargestExactInteger;
  if (!varying.abs().le(limit).all().item<bool>() || !scale.abs().le(limit).all().item<bool>()) return std::nullopt;
  const auto listed = [&](const at::Tensor& t) {
    return t.to(at::kFloat).flatten().expand({varying.numel()}).contiguous();
  };
  const int64_t axis = is_scalar ? 0 : std::ssize(shape) - (sizes.end() - longest);
  return emit(hir::Affine{axis, listed(scale), listed(shift)}, {reshape(x, shape)});
}

/// The cheaper spellings of `x op constant` or, if `constant_first`, of `constant op x`.
std::optional<Value> with_constant(Function function, const Value& x, const at::Tensor& constant, bool constant_first) {
  const at::Tensor one = at::ones({});
  const at::Tensor zero = at::zeros({});
  if (function == Function::Add) return as_affine(x, one, constant);
  if (function == Function::Sub) return constant_first ? as_affine(x, -one, constant) : as_affine(x, one, -constant);
  if (function == Function::Mul) return as_affine(x, constant, zero);
  if (function == Function::Div && !constant_first) return as_affine(x, constant.reciprocal(), zero);
  if (constant.numel() != 1 || constant.dim() > x.rank()) return std::nullopt;
  const auto number = constant.item<double>();
  if (function == Function::Max) return unary(x, Function::Clamp, number, kInfinity);
  if (function == Function::Min) return unary(x, Function::Clamp, -kInfinity, number);
  return emit(hir::Unary{{{Function::Reciprocal}, {.function = Function::Linear, .p = number, .x = 1}}}, {x});
}

Value binary(Function function, const Value& left, const Value& right) {
  const at::ScalarType type = function == Function::Div ? at::kFloat : common_type(left, right);
  const Value a = without_repeats(cast(left, type), right);
  const Value b = without_repeats(cast(right, type), a);
  if (type == at::kBool) {
    const bool is_or = function == Function::Add || function == Function::Max;
    return emit(hir::Binary{is_or ? Function::Max : Function::Min}, {a, b});
  }
  if (a.is_constant() != b.is_constant()) {
    const auto cheaper =
        a.is_constant() ? with_constant(function, b, a.example, true) : with_constant(function, a, b.example, false);
    if (cheaper) return *cheaper;
  }
  return emit(hir::Binary{function}, {a, b});
}

/// The matrix, if x is a constant with no other axis longer than 1.
std::optional<Value> constant_matrix(const Value& x) {
  if (!x.is_constant()) return std::nullopt;
  // A product of batches has often been given a matrix expanded to each of them.
  const Value matrix = x.rank() > 2 ? Value(x.example.flatten(0, -3)[0]) : x;
  if (matrix.count() == x.count()) return reshape(x, matrix.shape());
  return matrix.example.expand_as(x.example).equal(x.example) ? std::optional(matrix) : std::nullopt;
}

}  // namespace

Value cast(const Value& x, at::ScalarType type) {
  return x.type() == hir::value_type(type) ? x : emit(hir::Cast{hir::value_type(type)}, {x});
}

Value unary(const Value& x, Function function, double p, double q) { return emit(hir::Unary{{{function, p, q}}}, {x}); }

Value operator+(const Value& a, const Value& b) { return binary(Function::Add, a, b); }
Value operator-(const Value& a, const Value& b) { return binary(Function::Sub, a, b); }
Value operator*(const Value& a, const Value& b) { return binary(Function::Mul, a, b); }
Value operator/(const Value& a, const Value& b) { return binary(Function::Div, a, b); }
Value maximum(const Value& a, const Value& b) { return binary(Function::Max, a, b); }
Value minimum(const Value& a, const Value& b) { return binary(Function::Min, a, b); }

Value scaled(const Value& x, const at::Scalar& factor) { return factor.toDouble() == 1 ? x : x * Value(factor); }

Value compare(hir::Compare::Relation relation, const Value& a, const Value& b) {
  const at::ScalarType type = common_type(a, b);
  const Value left = without_repeats(cast(a, type), b);
  return emit(hir::Compare{relation}, {left, without_repeats(cast(b, type), left)});
}

Value less(const Value& a, const Value& b) { return compare(hir::Compare::Relation::Less, a, b); }
Value equal(const Value& a, const Value& b) { return compare(hir::Compare::Relation::Equal, a, b); }
Value logical_not(const Value& x) { return equal(x, false); }

Value where(const Value& condition, const Value& a, const Value& b) {
  const at::ScalarType type = common_type(a, b);
  const Value first = without_repeats(cast(a, type), condition);
  const Value second = without_repeats(cast(b, type), condition);
  const Value mask = without_repeats(without_repeats(cast(condition, at::kBool), first), second);
  return emit(hir::Where{}, {mask, first, second});
}

Value reduce(const Value& x, hir::Reduce::Kind kind, Shape axes) {
  if (x.rank() == 0) return reshape(reduce(flatten(x), kind, {0}), {});
  for (int64_t& axis : axes) axis = x.axis(axis);
  if (axes.empty()) std::ranges::copy(std::views::iota(int64_t{0}, x.rank()), std::back_inserter(axes));
  std::ranges::sort(axes);
  const bool takes_booleans = kind == hir::Reduce::Kind::Max || kind == hir::Reduce::Kind::Min;
  return emit(hir::Reduce{kind, axes}, {x.type() == at::kBool && !takes_booleans ? cast(x, at::kLong) : x});
}

int bits_for(int64_t min, int64_t max) { return std::bit_width(static_cast<uint64_t>(max - min)); }

hir::Weights weights_from(const Value& values, const Value& bias) {
  hir::Weights weights{values.constant("weight").to(at::kFloat).contiguous(), at::zeros({values.size(0)})};
  if (bias.defined()) weights.bias.copy_(bias.constant("bias").flatten());
  if (!weights.values.sum().isfinite().item<bool>() || !weights.bias.isfinite().all().item<bool>()) {
    throw Unsupported("its weights hold NaN or infinity, so the training has diverged");
  }
  if (!values.grid) return weights;
  const auto& [all_scales, min, max] = *values.grid;
  const at::Tensor rows = all_scales.reshape({values.size(0), -1});
  at::Tensor scales = rows.select(1, 0).contiguous();
  if (!scales.unsqueeze(1).expand_as(rows).equal(rows)) return weights;
  if (scales.eq(scales[0]).all().item<bool>()) scales = scales.slice(0, 0, 1);
  const int bits = bits_for(std::min(min, -max - 1), std::max(max, -min - 1));
  const float* first = scales.const_data_ptr<float>();
  if (bits <= 16) weights.grid = {{first, first + scales.numel()}, min, max, bits, true};
  return weights;
}

Value linear(const Value& x, const Value& weight, const Value& bias) {
  const bool is_layer = weight.is_constant() && weight.rank() == 2;
  const bool holds_bias = is_layer && bias.defined() && bias.is_constant() && bias.rank() <= x.rank() &&
                          (bias.count() == 1 || bias.count() == bias.size(-1));
  const Value product = is_layer ? emit(hir::Linear{weights_from(weight, holds_bias ? bias : Value())}, {x})
                                 : matmul(x, transpose(weight, -1, 0));
  return bias.defined() && !holds_bias ? product + bias : product;
}

Value matmul(const Value& a, const Value& b) {
  supported_if(a.type() == at::kFloat, "it multiplies matrices of integers; convert them to float first");
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  Shape shape = at::infer_size(a.example.sizes().slice(0, a.rank() - 2), b.example.sizes().slice(0, b.rank() - 2));
  shape.insert(shape.end(), {a.size(-2), b.size(-1)});
  if (const auto matrix = constant_matrix(b)) return expand(linear(a, transpose(*matrix, 0, 1)), shape);
  if (const auto matrix = constant_matrix(a))
    return expand(transpose(linear(transpose(b, -1, -2), *matrix), -1, -2), shape);
  return emit(hir::MatMul{}, {a, b});
}

}  // namespace itc::frontend
