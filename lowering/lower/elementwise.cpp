#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/error.hpp"
#include "lowering/lower/geometry.hpp"
#include "lowering/lower/operators.hpp"

namespace itc::lowering {
namespace {

using Relation = lir::Compare::Relation;

/// The lowest and the highest integer less the zero point.
std::array<double, 2> steps_of(const Quantizer& quantizer) {
  return {static_cast<double>(quantizer.min) - quantizer.zero_point,
          static_cast<double>(quantizer.max) - quantizer.zero_point};
}

Operand emit_add(Builder& builder, const Operand& a, const Operand& b, bool subtract) {
  const Quantizer qa = builder.quantizer(a);
  const Quantizer qb = builder.quantizer(b);
  const Quantizer y = builder.target();
  const FixedPoint fit = fit_sum(qa, qb, subtract, y);
  const auto reach = [&](const Quantizer& q) { return std::max(-steps_of(q)[0], steps_of(q)[1]) * q.scale / y.scale; };
  auto [tensors, loops] = zip(builder, {a, b}, builder.output_value().shape);
  return builder.emit(lir::Add{loops.shape, loops.views[0], loops.views[1], fit.multipliers[0], fit.multipliers[1],
                               fit.offsets[0], fit.shift},
                      tensors, within(y, -reach(qa) - reach(qb), reach(qa) + reach(qb)), loops.result);
}

Operand emit_multiply(Builder& builder, const Operand& a, const Operand& b) {
  const Quantizer qa = builder.quantizer(a);
  const Quantizer qb = builder.quantizer(b);
  const Quantizer y = builder.target();
  const double factor = static_cast<double>(qa.scale) * qb.scale / y.scale;
  const FixedPoint fit = fit_factor(factor, largest_magnitude(qa) * largest_magnitude(qb), y);
  const auto [a_low, a_high] = steps_of(qa);
  const auto [b_low, b_high] = steps_of(qb);
  const auto [low, high] = std::minmax({a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high});
  auto [tensors, loops] = zip(builder, {a, b}, builder.output_value().shape);
  return builder.emit(lir::Multiply{loops.shape, loops.views[0], loops.views[1], fit.multipliers[0], fit.shift},
                      tensors, within(y, low * factor, high * factor), loops.result);
}

Operand emit_divide(Builder& builder, const Operand& a, const Operand& b) {
  const Quantizer y = builder.target();
  const double factor = static_cast<double>(builder.quantizer(a).scale) / builder.quantizer(b).scale / y.scale;
  // The quotient is cut off, so it keeps at least 8 fraction bits. An 8-bit dividend usually stays within 32 bits.
  const int shift = std::clamp(21 - std::ilogb(factor), 8, 60);
  const double limit = std::ldexp(1.0, 59 - std::ilogb(largest_magnitude(builder.quantizer(a))));
  const int64_t multiplier = std::llround(std::min(std::ldexp(factor, shift), limit));
  auto [tensors, loops] = zip(builder, {a, b}, builder.output_value().shape);
  return builder.emit(lir::Divide{loops.shape, loops.views[0], loops.views[1], multiplier, shift}, tensors, y,
                      loops.result);
}

/// `op` has its relation and its arithmetic, and gets its geometry here.
Operand emit_compare(Builder& builder, lir::Compare op, const Operand& a, const Operand& b) {
  auto [tensors, loops] = zip(builder, {a, b}, builder.output_value().shape);
  op.shape = loops.shape;
  op.a = loops.views[0];
  op.b = loops.views[1];
  return builder.emit(op, tensors, Quantizer::booleans(), loops.result);
}

Operand emit_select(Builder& builder, const Operand& condition, const Operand& a, const Operand& b) {
  Quantizer y = builder.quantizer(a);
  y.min = std::min(y.min, builder.quantizer(b).min);
  y.max = std::max(y.max, builder.quantizer(b).max);
  y.bits = std::max(y.bits, builder.quantizer(b).bits);
  auto [tensors, loops] = zip(builder, {condition, a, b}, builder.output_value().shape);
  return builder.emit(lir::Select{loops.shape, loops.views[0], loops.views[1], loops.views[2]}, tensors, y,
                      loops.result);
}

/// Converting is monotonic, so it may come before the choice.
Operand emit_extreme(Builder& builder, bool is_max) {
  const Operand a = builder.converted(builder.input(0), builder.target());
  const Operand b = builder.converted(builder.input(1), builder.target());
  if (builder.output_value().type == at::kBool) return emit_select(builder, a, is_max ? a : b, is_max ? b : a);
  const Operand is_less = emit_compare(builder, {.relation = Relation::Less}, a, b);
  return emit_select(builder, is_less, is_max ? b : a, is_max ? a : b);
}

/// The integer that stands to those of x as the real `constant` stands to x's reals.
int64_t threshold_for(double constant, Relation relation, bool is_on_left, const Quantizer& x, bool is_float) {
  const auto real = [&](int64_t integer) {
    return is_float ? x.dequantize(static_cast<int32_t>(integer))
                    : static_cast<double>(integer - x.zero_point) * x.scale;
  };
  const auto integers = std::views::iota(int64_t{x.min}, int64_t{x.max} + 1);
  const auto first_not = [&](auto holds) {
    return x.min + (std::ranges::partition_point(integers, holds, real) - integers.begin());
  };
  if (relation == Relation::Equal || relation == Relation::NotEqual) {
    // A scale such as 1/255 is itself rounded, which must not keep 255 steps from being 1.
    const double slack = is_float && std::isfinite(constant) ? std::abs(constant) * 0x1p-22 : 0;
    const int64_t nearest = first_not([&](double value) { return value < constant - slack; });
    return nearest <= x.max && real(nearest) <= constant + slack ? nearest : int64_t{x.max} + 1;
  }
  const bool is_strict = (relation == Relation::Less) != is_on_left;
  const int64_t bound = first_not([&](double value) { return is_strict ? value < constant : value <= constant; });
  return is_strict ? bound : bound - 1;
}

/// Compares with the true constant, and not with a rounded one.
Operand compare_with_constant(Builder& builder, Relation relation, const Operand& x, const at::Tensor& constant,
                              bool is_on_left) {
  const Quantizer quantizer = builder.quantizer(x);
  std::vector<int64_t> thresholds;
  for (const double real : to_vector<double>(constant)) {
    thresholds.push_back(threshold_for(real, relation, is_on_left, quantizer, constant.is_floating_point()));
  }
  const Quantizer widest = Quantizer::integers();
  const at::Tensor integers = at::tensor(thresholds).clamp(widest.min, widest.max).view(constant.sizes());
  Quantizer stored = quantizer;
  stored.min = std::min(integers.min().item<int32_t>(), stored.min);
  stored.max = std::max(integers.max().item<int32_t>(), stored.max);
  if (stored != quantizer) {
    const int32_t magnitude = std::max(~stored.min, stored.max);
    stored.bits = magnitude < (1 << 7) ? 8 : magnitude < (1 << 15) ? 16 : 32;
  }
  const Operand limits = builder.add_constant("threshold", integers, stored);
  return emit_compare(builder, {.relation = relation}, is_on_left ? limits : x, is_on_left ? x : limits);
}

Relation relation_of(hir::Compare::Relation relation) {
  switch (relation) {
    case hir::Compare::Relation::Equal: return Relation::Equal;
    case hir::Compare::Relation::NotEqual: return Relation::NotEqual;
    case hir::Compare::Relation::Less: return Relation::Less;
    case hir::Compare::Relation::LessOrEqual: return Relation::LessOrEqual;
  }
  throw InternalError("unknown relation");
}

}  // namespace

void lower_op(Builder& builder, const hir::Affine& op) {
  const Operand x = builder.input(0);
  lower_op(builder, op, x, std::vector(op.scale.numel(), builder.quantizer(x)));
}

void lower_op(Builder& builder, const hir::Affine& op, const Operand& x, std::span<const Quantizer> quantizers) {
  const Quantizer y = builder.target();
  const std::vector<double> scales = to_vector<double>(op.scale.nan_to_num());
  const std::vector<double> shifts = to_vector<double>(op.shift.nan_to_num());
  std::vector<Line> lines(scales.size());
  for (size_t i = 0; i < scales.size(); ++i) {
    const double slope = scales[i] * (static_cast<double>(quantizers[i].scale) / y.scale);
    lines[i] = {slope, shifts[i] / y.scale + slope * (builder.quantizer(x).zero_point - quantizers[i].zero_point)};
  }
  if (lines.size() == 1) {
    const Operand whole = builder.packed(x);
    builder.define(builder.rescaled(whole, {.inner = element_count(whole.layout.stored_shape())}, lines, y));
  } else {
    const AlongAxes along = along_axes(builder, x, {op.axis});
    builder.define(builder.rescaled(along.x, along.axis, lines, y));
  }
}

void lower_op(Builder& builder, const hir::Binary& op) {
  using enum hir::Function;
  if (op.function == Max || op.function == Min) return builder.define(emit_extreme(builder, op.function == Max));
  const Operand a = builder.input(0);
  const Operand b = builder.input(1);
  builder.define(op.function == Mul   ? emit_multiply(builder, a, b)
                 : op.function == Div ? emit_divide(builder, a, b)
                                      : emit_add(builder, a, b, op.function == Sub));
}

void lower_op(Builder& builder, const hir::Compare& op) {
  const Relation relation = relation_of(op.relation);
  for (const size_t side : {1, 0}) {
    if (const at::Tensor& constant = builder.input_value(side).constant; constant.defined()) {
      return builder.define(compare_with_constant(builder, relation, builder.input(1 - side), constant, side == 0));
    }
  }
  const Operand a = builder.input(0);
  const Operand b = builder.input(1);
  const Quantizer qa = builder.quantizer(a);
  const Quantizer qb = builder.quantizer(b);
  lir::Compare compare{.relation = relation};
  if (qa.scale != qb.scale) {
    const int shift = 28 - std::ilogb(std::max(qa.scale, qb.scale));
    const auto multiplier = [&](double scale) { return std::max<int32_t>(std::lround(std::ldexp(scale, shift)), 1); };
    compare.multiplier_a = multiplier(qa.scale);
    compare.multiplier_b = -multiplier(qb.scale);
  }
  compare.offset = -int64_t{compare.multiplier_a} * qa.zero_point - int64_t{compare.multiplier_b} * qb.zero_point;
  builder.define(emit_compare(builder, compare, a, b));
}

void lower_op(Builder& builder, const hir::Where& /*op*/) {
  const Operand condition = builder.input(0);
  const Operand a = builder.converted(builder.input(1), builder.target());
  const Operand b = builder.converted(builder.input(2), builder.target());
  builder.define(emit_select(builder, condition, a, b));
}

void lower_op(Builder& builder, const hir::Cast& op) {
  const at::ScalarType from = builder.input_value(0).type;
  if (op.type == at::kBool && from != at::kBool) {
    builder.define(compare_with_constant(builder, Relation::NotEqual, builder.input(0), at::zeros({}, from), false));
  } else if (op.type == at::kLong && from == at::kFloat) {
    lower_op(builder, hir::Unary{{{.function = hir::Function::Trunc}}});
  } else {
    builder.define(builder.input(0));
  }
}

void lower_op(Builder& builder, const hir::Requantize& op) {
  builder.define(op.trained ? builder.converted(builder.input(0), *op.trained) : builder.input(0));
}

}  // namespace itc::lowering
