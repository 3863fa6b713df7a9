// Operators that combine the elements of a window or an axis.

#include <ATen/ATen.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "lowering/lower/geometry.hpp"
#include "lowering/lower/operators.hpp"

namespace itc::lowering {
namespace {

/// A maximum picks among its input's integers, and can apply the target's limits only where the two agree.
Quantizer picking_quantizer(const Quantizer& x, const Quantizer& target) {
  if (!same_grid(x, target)) return x;
  return within(target, x.min, x.max);
}

FixedPoint fit_sum_of(int64_t count, double divisor, const Quantizer& x, const Quantizer& y) {
  return fit_factor(x.scale / divisor / y.scale, static_cast<double>(count) * largest_magnitude(x), y);
}

/// The target, for a result that is at most `gain` times as far from zero as x.
Quantizer grown_target(const Builder& builder, const Quantizer& x, double gain) {
  const Quantizer y = builder.target();
  const double steps = std::max(static_cast<double>(x.zero_point) - x.min, static_cast<double>(x.max) - x.zero_point);
  const double reach = steps * gain * x.scale / y.scale;
  return within(y, -reach, reach);
}

void define_reduction(Builder& builder, lir::Reduce::Kind kind, const Shape& axes, double divisor) {
  using enum lir::Reduce::Kind;
  const AlongAxes along = along_axes(builder, builder.input(0), axes);
  const Quantizer x = builder.quantizer(along.x);
  const auto length = static_cast<double>(along.axis.length);
  lir::Reduce op{.kind = kind, .axis = along.axis};
  Quantizer y = picking_quantizer(x, builder.target());
  if (kind == Sum) {
    y = grown_target(builder, x, length / divisor);
    const FixedPoint fit = fit_sum_of(along.axis.length, divisor, x, y);
    op.multiplier = fit.multipliers[0];
    op.shift = fit.shift;
  } else if (kind == ArgMax || kind == ArgMin) {
    y = within(Quantizer::integers(), 0, length - 1);
  }
  builder.define(builder.emit(op, {along.x.tensor}, y, dense_layout(builder.output_value().shape, along.order)));
}

/// The narrowest band that holds each row's weights that are not zero.
void find_band(const std::vector<double>& matrix, lir::Resample& op) {
  const int64_t length = op.axis.length;
  const auto is_used = [](double weight) { return weight != 0; };
  for (auto row = matrix.begin(); row != matrix.end(); row += length) {
    const auto first = std::find_if(row, row + length, is_used);
    const auto last = std::find_if(std::reverse_iterator(row + length), std::reverse_iterator(first), is_used).base();
    op.first.push_back(static_cast<int32_t>(first - row));
    op.taps = std::max<int64_t>(op.taps, last - first);
  }
  for (int32_t& first : op.first) first = std::min(first, static_cast<int32_t>(length - op.taps));
}

lir::TensorId exp_table(Builder& builder, double step, int exp_bits) {
  const at::Tensor entries = ((at::arange(256, at::kDouble) * -step).exp() * (1 << exp_bits)).round();
  const Quantizer quantizer{.scale = std::ldexp(1.0F, -exp_bits), .min = 0, .max = 1 << exp_bits};
  return builder.add_constant("exp", entries, quantizer).tensor;
}

}  // namespace

void lower_op(Builder& builder, const hir::Pool& op) {
  const bool is_max = op.kind == hir::Pool::Kind::Max;
  const Shape& input = builder.input_value(0).shape;
  const Shape& output = builder.output_value().shape;
  const Shape order = channels_last_order(std::ssize(input));
  const auto [rows, columns] = windows_of(op.window, op.kernel, input, output);
  const auto is_global = [](const lir::Window& window) {
    return window.kernel == window.input && window.output == 1 && window.pad_before == 0 && window.dilation == 1;
  };
  if (is_global(rows) && is_global(columns) && !builder.is_arranged(builder.input(0), order)) {
    return define_reduction(builder, is_max ? lir::Reduce::Kind::Max : lir::Reduce::Kind::Sum,
                            Shape(order.begin() + 1, order.end() - 1), op.divisor);
  }
  const Operand x = builder.arranged(builder.input(0), order);
  lir::Pool pool{.batch = input[0], .rows = rows, .columns = columns, .channels = input[1]};
  Quantizer y = builder.target();
  if (is_max) {
    y = picking_quantizer(builder.quantizer(x), y);
  } else {
    const FixedPoint fit = fit_sum_of(element_count(op.kernel), op.divisor, builder.quantizer(x), y);
    pool.kind = lir::Pool::Kind::Sum;
    pool.multiplier = fit.multipliers[0];
    pool.shift = fit.shift;
  }
  builder.define(builder.emit(pool, {x.tensor}, y, dense_layout(output, order)));
}

void lower_op(Builder& builder, const hir::Resample& op) {
  const AlongAxes along = along_axes(builder, builder.input(0), {op.axis});
  const std::vector<double> matrix = to_vector<double>(op.matrix);
  lir::Resample resample{.axis = along.axis};
  find_band(matrix, resample);
  const double largest = std::max(op.matrix.abs().max().item<double>(), 0x1p-100);
  const bool is_integral = largest < 32768 && op.matrix.equal(op.matrix.round());
  const double unit = is_integral ? 1 : std::ldexp(1.0, std::ilogb(largest * (1 + 0x1p-14)) - 14);
  for (size_t row = 0; row < resample.first.size(); ++row) {
    // Rounding the running sum keeps each row's total, so that a flat input stays flat.
    double sum = 0;
    for (int64_t tap = 0; tap < resample.taps; ++tap) {
      const double before = std::round(sum);
      sum += matrix[row * along.axis.length + resample.first[row] + tap] / unit;
      resample.weights.push_back(static_cast<int16_t>(std::round(sum) - before));
    }
  }
  const Quantizer x = builder.quantizer(along.x);
  const Quantizer y = grown_target(builder, x, op.matrix.abs().sum(1).max().item<double>());
  const FixedPoint fit = fit_sum_of(resample.taps * std::llround(largest / unit + 1), 1 / unit, x, y);
  resample.multiplier = fit.multipliers[0];
  resample.shift = fit.shift;
  builder.define(
      builder.emit(std::move(resample), {along.x.tensor}, y, dense_layout(builder.output_value().shape, along.order)));
}

void lower_op(Builder& builder, const hir::Reduce& op) {
  using enum hir::Reduce::Kind;
  using Kind = lir::Reduce::Kind;
  const auto count = static_cast<double>(element_count(permuted(builder.input_value(0).shape, op.axes)));
  switch (op.kind) {
    case Sum: return define_reduction(builder, Kind::Sum, op.axes, 1);
    case Mean: return define_reduction(builder, Kind::Sum, op.axes, count);
    case Max: return define_reduction(builder, Kind::Max, op.axes, 1);
    case Min: return define_reduction(builder, Kind::Min, op.axes, 1);
    case ArgMax: return define_reduction(builder, Kind::ArgMax, op.axes, 1);
    case ArgMin: return define_reduction(builder, Kind::ArgMin, op.axes, 1);
  }
}

void lower_op(Builder& builder, const hir::Softmax& op) {
  const Shape& shape = builder.output_value().shape;
  const int64_t rank = std::ssize(shape);
  const int64_t length = shape[op.axis];
  Operand x = builder.input(0);
  x.layout = broadcast(x.layout, shape);
  Shape order = x.layout.stored_order();
  std::ranges::stable_partition(order, [&](int64_t axis) { return axis != op.axis; });
  x = builder.arranged(x, order);

  // The exponentials' rounding errors add up along a row, so long rows and wide outputs get more bits.
  const Quantizer from = builder.quantizer(x);
  const Quantizer y = builder.target();
  const int exp_bits = std::min(y.bits <= 8 && length <= 1024 ? 15 : 22, 31 - std::bit_width<uint64_t>(length));
  const double steps = std::min(1.0 / y.scale, 0x1p40);
  lir::Softmax softmax{.shape = {element_count(shape) / length, length},
                       .exp_bits = exp_bits,
                       .shift = std::clamp(exp_bits + 29 - std::ilogb(steps), 0, 60)};
  softmax.numerator = std::llround(std::ldexp(steps, softmax.shift));
  std::vector<lir::TensorId> inputs{x.tensor, exp_table(builder, from.scale, exp_bits),
                                    exp_table(builder, from.scale * 256.0, exp_bits)};
  if (builder.input_count() > 1) {
    Operand mask = builder.input(1);
    if (broadcast(mask.layout, shape).axes[op.axis].size() > 1) mask = builder.arranged(mask);
    const Layout layout = permuted(broadcast(mask.layout, shape), order);
    Runs runs = layout.part(0, rank - 1).walk();
    runs.push_back({length, layout.view().strides.back()});
    softmax.shape = sizes_of(runs);
    softmax.mask = view_of(layout.offset, runs);
    inputs.push_back(mask.tensor);
  }
  builder.define(builder.emit(std::move(softmax), std::move(inputs), y, x.layout));
}

void lower_op(Builder& builder, const hir::Normalize& op) {
  const Matrix matrix = as_matrix(builder, builder.input(0), op.gain.dim());
  const Quantizer x = builder.quantizer(matrix.x);
  const Quantizer y = builder.target();
  const auto length = static_cast<double>(matrix.columns);
  const double unit = x.bits <= 8 ? x.scale / 128.0 : x.scale;
  // An epsilon too large to hold dwarfs the variance, and then only scales the result.
  const double epsilon = std::max(op.epsilon * length / (unit * unit), 1.0);
  const double held = std::min(epsilon, 0x1p56);
  const double gain = std::ldexp(std::sqrt(length * held / epsilon), -lir::Normalize::kFractionBits) / y.scale;

  const std::vector<double> gains = to_vector<double>(matrix.in_stored_order(op.gain.reshape({-1})));
  const std::vector<double> biases = to_vector<double>(matrix.in_stored_order(op.bias.reshape({-1})));
  const auto is_uniform = [](const std::vector<double>& values) {
    return std::ranges::count(values, values[0]) == std::ssize(values);
  };
  std::vector<Line> lines(is_uniform(gains) && is_uniform(biases) ? 1 : gains.size());
  for (size_t i = 0; i < lines.size(); ++i) lines[i] = {gains[i] * gain, biases[i] / y.scale};
  constexpr int32_t kOne = 1 << lir::Normalize::kFractionBits;
  FixedPoint fit = fit_lines(lines, {.min = -2 * kOne, .max = 2 * kOne}, y);
  builder.define(builder.emit(lir::Normalize{matrix.rows, matrix.columns, op.centered, std::llround(held),
                                             std::move(fit.multipliers), std::move(fit.offsets), fit.shift},
                              {matrix.x.tensor}, y, matrix.x.layout));
}

}  // namespace itc::lowering
