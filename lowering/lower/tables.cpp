// Formulas in one variable: a clamped line is a Rescale, and everything else a Table.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "lowering/lower/integer_formulas.hpp"
#include "lowering/lower/operators.hpp"

namespace itc::lowering {
namespace {

constexpr int64_t kMostEntries = 1 << 16;
constexpr int kCoarsestStepBits = 12;

/// The formula's result for each input, in steps of the output and within its range, but not yet rounded.
struct Curve {
  int32_t first = 0;
  std::vector<double> values;

  [[nodiscard]] int32_t last() const { return first + static_cast<int32_t>(values.size() - 1); }
  [[nodiscard]] double at(int64_t x) const { return values[std::clamp<int64_t>(x, first, last()) - first]; }
};

/// Rounding can carry an input just outside the formula's domain, where the nearest result is the best guess.
void fill_undefined(std::vector<double>& values, double fallback) {
  const auto is_defined = [](double value) { return !std::isnan(value); };
  for (auto gap = values.begin(); (gap = std::find_if_not(gap, values.end(), is_defined)) != values.end();) {
    const auto end = std::find_if(gap, values.end(), is_defined);
    const double after = end != values.end() ? *end : gap != values.begin() ? gap[-1] : fallback;
    const auto middle = gap + (end - gap) / 2;
    std::fill(gap, middle, gap != values.begin() ? gap[-1] : after);
    std::fill(middle, end, after);
  }
}

Curve curve_of(const hir::Formula& formula, const Quantizer& x, const Quantizer& y) {
  // The reals are those that float32 gives, so that a formula with jumps makes them where the model does.
  const at::Tensor steps = at::arange(x.min, int64_t{x.max} + 1, at::kDouble) - x.zero_point;
  const at::Tensor reals = x.bits <= 16 ? (steps * x.scale).to(at::kFloat).to(at::kDouble) : steps * x.scale;
  Curve curve{x.min, to_vector<double>((hir::compute(formula, reals) / y.scale + y.zero_point).clamp(y.min, y.max))};
  fill_undefined(curve.values, std::clamp(y.zero_point, y.min, y.max));
  return curve;
}

struct FittedTable {
  lir::Table op;
  std::vector<int32_t> entries;
};

FittedTable sampled(const Curve& curve, const lir::Table& op) {
  FittedTable table{.op = op};
  const int64_t count = ((int64_t{op.last} - op.first) >> op.step_bits) + (op.step_bits == 0 ? 1 : 2);
  for (int64_t i = 0; i < count; ++i) {
    table.entries.push_back(static_cast<int32_t>(std::nearbyint(curve.at(op.first + (i << op.step_bits)))));
  }
  return table;
}

/// Interpolation may add this many steps to the error of rounding.
bool follows(const FittedTable& table, const Curve& curve, double tolerance) {
  const int bits = table.op.step_bits;
  for (int32_t x = curve.first; x <= curve.last(); ++x) {
    const int64_t d = std::clamp(x, table.op.first, table.op.last) - table.op.first;
    const int64_t left = table.entries[d >> bits];
    const int64_t rise = table.entries[(d >> bits) + 1] - left;
    const int64_t value = left + ((rise * (d & ((1 << bits) - 1)) + (1 << (bits - 1))) >> bits);
    if (std::abs(static_cast<double>(value) - curve.at(x)) > 0.5 + tolerance) return false;
  }
  return true;
}

/// The smallest table that follows the curve between its flat ends. Corners lie at those ends and at zero, so the
/// entries are aligned with each in turn.
FittedTable fit_table(const Curve& curve, const Quantizer& x, const Quantizer& y, bool is_exact) {
  if (x.bits <= 8) return sampled(curve, {.first = -128, .last = 127});
  const auto same_entry = [&](int32_t a, int32_t b) {
    return std::nearbyint(curve.at(a)) == std::nearbyint(curve.at(b));
  };
  int32_t first = curve.first;
  int32_t last = curve.last();
  while (first < last && same_entry(first + 1, curve.first)) ++first;
  while (first < last && same_entry(last - 1, curve.last())) --last;
  for (int bits = is_exact ? 0 : kCoarsestStepBits; bits > 0; --bits) {
    for (const int32_t anchor : {first, last, x.zero_point}) {
      const int32_t start = first - ((first - anchor) & ((1 << bits) - 1));
      FittedTable table = sampled(curve, {start, last, bits});
      if (follows(table, curve, y.bits <= 8 ? 0.25 : 1)) return table;
    }
  }
  return sampled(curve, {.first = first, .last = last});
}

/// A formula that is `clamp(slope * x + intercept, low, high)`.
struct ClampedLine {
  Line line;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

std::optional<ClampedLine> as_clamped_line(const hir::Formula& formula) {
  ClampedLine result;
  for (int i = 0; i < std::ssize(formula); ++i) {
    const auto& [function, p, q, x, y] = formula[i];
    if (x != i) return std::nullopt;
    if (function == hir::Function::Clamp && p <= q) {
      result = {result.line, std::clamp(result.low, p, q), std::clamp(result.high, p, q)};
    } else if (function == hir::Function::Linear && p != 0 && std::isfinite(p) && std::isfinite(q)) {
      const auto [low, high] = std::minmax({result.low * p + q, result.high * p + q});
      result = {{result.line.slope * p, result.line.intercept * p + q}, low, high};
    } else {
      return std::nullopt;
    }
  }
  return result;
}

Operand emit_line(Builder& builder, const Operand& x, const ClampedLine& clamped) {
  const Quantizer full = builder.target();
  Quantizer y = full;
  y.min = full.quantize(static_cast<float>(clamped.low));
  y.max = full.quantize(static_cast<float>(clamped.high));
  if (clamped.line.slope == 1 && clamped.line.intercept == 0) return builder.converted(x, y);
  const Line line{clamped.line.slope * builder.quantizer(x).scale / y.scale, clamped.line.intercept / y.scale};
  return builder.rescaled(x, {.inner = element_count(x.layout.stored_shape())}, {&line, 1}, y);
}

}  // namespace

void lower_op(Builder& builder, const hir::Unary& op) {
  const Operand x = builder.packed(builder.input(0));
  if (const auto line = as_clamped_line(op.formula)) return builder.define(emit_line(builder, x, *line));
  const Quantizer from = builder.quantizer(x);
  if (int64_t{from.max} - from.min >= kMostEntries) {
    return builder.define(emit_integer_formula(builder, x, op.formula));
  }
  const Quantizer y = builder.target();
  const bool is_exact = builder.output_value().type != at::kFloat || from.bits > 16;
  const FittedTable table = fit_table(curve_of(op.formula, from, y), from, y, is_exact);
  const auto [low, high] = std::ranges::minmax(table.entries);
  const Quantizer stored = within(y, low, high);
  const Operand entries = builder.add_constant("table", at::tensor(table.entries), stored);
  builder.define(builder.emit(table.op, {x.tensor, entries.tensor}, stored, x.layout));
}

}  // namespace itc::lowering
