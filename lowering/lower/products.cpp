// Sums of products: convolutions, linear layers, matrix products and recurrent layers.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/error.hpp"
#include "ir/lir/bounds.hpp"
#include "lowering/lower/geometry.hpp"
#include "lowering/lower/operators.hpp"

namespace itc::lowering {
namespace {

constexpr double kInt32Max = std::numeric_limits<int32_t>::max();

/// Weights, and what turns each row's sum into the output.
struct WeightedSums {
  lir::TensorId weights = 0;
  std::vector<int64_t> bias;
  FixedPoint factors;
  bool wide = false;
};

/// A channel far smaller than the largest has few bits in its multiplier, or none. Its bias, which should add `steps`
/// to the output, must come through all the same. From `reach` on, any bias saturates the output.
void keep_bias_effect(int64_t& bias, int32_t& multiplier, int shift, double steps, double reach, double tolerance) {
  const double wanted = std::clamp(steps, -reach, reach);
  const double reached = std::clamp(std::ldexp(static_cast<double>(bias) * multiplier, -shift), -reach, reach);
  if (std::abs(reached - wanted) <= tolerance) return;
  multiplier = std::max(multiplier, 1);
  bias = std::llround(std::ldexp(wanted, shift) / multiplier);
}

/// Calibration sees to this, but may not change weights that training has rounded.
void check_accumulator(const Builder& builder, const lir::Interval& sum) {
  const int bits = builder.program.accumulator_bits;
  if (bits == 0 || sum.fits(bits)) return;
  throw UserError("layer {}: its weights and bias can overflow an accumulator of {} bits; raise --acc-bits",
                  builder.layer(), bits);
}

/// `integers` are those of the weights, in stored order.
WeightedSums weighted_sums(Builder& builder, const hir::Weights& weights, const at::Tensor& integers,
                           const Quantizer& x, const Quantizer& y) {
  const hir::WeightGrid& grid = *weights.grid;
  const Quantizer quantizer{std::ranges::max(grid.scales), 0, grid.min, grid.max, grid.bits};
  WeightedSums sums{.weights = builder.add_constant("weight", integers, quantizer).tensor,
                    .bias = to_vector<int64_t>(hir::integer_bias(weights, x.scale))};
  const std::vector<lir::RowSum> rows = lir::row_sums(builder.program.tensors[sums.weights], integers.size(0));
  const std::vector<double> factors =
      to_vector<double>(hir::channel_scales(weights).to(at::kDouble) * x.scale / y.scale);
  const std::vector<double> bias_steps = to_vector<double>(weights.bias.to(at::kDouble) / y.scale);
  std::vector<double> reaches;
  std::vector<double> bounds;
  for (size_t c = 0; c < rows.size(); ++c) {
    const double products = static_cast<double>(rows[c].magnitude()) * largest_magnitude(x);
    reaches.push_back(products * factors[c] + std::ldexp(1.0, y.bits + 1));
    double bias = std::abs(bias_steps[c]) / factors[c];
    if (bias > kInt32Max) {
      const double needed = std::min(bias, reaches[c] / factors[c]);
      if (needed < bias || bias > 0x1p60)
        sums.bias[c] = std::llround(std::copysign(std::min(needed, 0x1p60), bias_steps[c]));
      bias = 2 * needed;
    }
    bounds.push_back(products + bias + 1);
  }
  sums.factors = fit_factors(factors, bounds, y.bits);
  for (size_t c = 0; c < rows.size(); ++c) {
    const double tolerance =
        0.25 + factors[c] + (y.bits <= 8 ? std::min(std::abs(bias_steps[c]), reaches[c]) * 0x1p-14 : 0);
    // A saturating multiplier is too small on purpose, for the products and the bias alike.
    if (factors[c] < saturating_factor(y.bits)) {
      keep_bias_effect(sums.bias[c], sums.factors.multipliers[c], sums.factors.shift, bias_steps[c], reaches[c],
                       tolerance);
    }
    check_accumulator(builder, lir::Interval::of(sums.bias[c]) + lir::Interval::of_steps(x) * rows[c]);
    sums.wide = sums.wide || !lir::conv_sum_fits_32_bits({.quantizer = x}, rows[c], sums.bias[c]);
  }
  return sums;
}

/// Completes a convolution whose geometry is set.
Operand emit_conv(Builder& builder, lir::Conv conv, const Operand& x, const hir::Weights& weights,
                  const at::Tensor& integers, const Quantizer& y, Layout layout) {
  WeightedSums sums = weighted_sums(builder, weights, integers, builder.quantizer(x), y);
  conv.out_channels = integers.size(0);
  conv.pad_value.resize(conv.in_channels, builder.quantizer(x).zero_point);
  conv.bias = std::move(sums.bias);
  conv.multiplier = std::move(sums.factors.multipliers);
  conv.shift = sums.factors.shift;
  conv.wide = sums.wide;
  return builder.emit(std::move(conv), {x.tensor, sums.weights}, y, std::move(layout));
}

/// The rows keep their order in memory, and the weights take that of the columns.
Operand emit_linear(Builder& builder, const Operand& x, const hir::Weights& weights, const Quantizer& y) {
  const Matrix matrix = as_matrix(builder, x, 1);
  const int64_t features = weights.values.size(0);
  Layout layout = matrix.x.layout;
  layout.axes.back() = dense_layout({features}).axes[0];
  for (int64_t axis = 0; axis + 1 < layout.rank(); ++axis) {
    for (Run& run : layout.axes[axis]) run.stride = run.stride / matrix.columns * features;
  }
  const at::Tensor integers = matrix.in_stored_order(hir::integer_weights(weights));
  return emit_conv(builder, {.columns = {.input = matrix.rows, .output = matrix.rows}, .in_channels = matrix.columns},
                   matrix.x, weights, integers.view({features, 1, 1, -1}), y, std::move(layout));
}

Quantizer with_fraction_bits(int bits) { return {std::ldexp(1.0F, -bits), 0, -32768, 32767, 16}; }

/// The most fraction bits that leave an int16 room for this magnitude.
int fraction_bits_for(double magnitude) {
  return std::clamp(15 - static_cast<int>(std::ceil(std::log2(std::max(magnitude, 1.0)))), 0, 15);
}

double largest_real(const hir::Value& value) {
  if (value.is_constant()) return value.constant.abs().max().item<double>();
  if (!value.quantizer) return 0;
  return std::max(-value.quantizer->dequantize(value.quantizer->min),
                  value.quantizer->dequantize(value.quantizer->max));
}

/// A cell grows by at most 1 a step. Calibration sees only its last value, so that counts with a wide margin.
int cell_bits_for(const Builder& builder, int64_t steps) {
  const double initial = largest_real(builder.input_value(2));
  const double reachable = initial + static_cast<double>(steps);
  return fraction_bits_for(std::min(reachable, std::max({initial, 4 * largest_real(builder.output_value(1)), 32.0})));
}

/// The input's and the state's share of a gate saturate apart. So the range must hold the state's, and beyond it, as
/// much of the input's as closes the gate. A long row counts with four standard deviations, and not its worst case.
int gate_bits_for(const Builder& builder, const hir::Recurrent& op) {
  constexpr double kClosed = 8;
  const at::Tensor& w = op.hidden.values;
  const at::Tensor rows = at::minimum(w.abs().sum(1), 4 * w.square().sum(1).sqrt());
  const at::Tensor shares = rows * std::max(largest_real(builder.input_value(1)), 1.0) + op.hidden.bias.abs();
  return std::clamp(fraction_bits_for(shares.max().item<double>() + kClosed), 8, 11);
}

lir::TensorId sigmoid_table(Builder& builder, int gate_bits) {
  const at::Tensor gates = at::arange(-32768, 32769, 1 << lir::Recurrent::kTableStepBits, at::kDouble);
  const at::Tensor sigmoids = (gates / (1 << gate_bits)).sigmoid();
  return builder.add_constant("sigmoid", (sigmoids * 32768).round().clamp_max(32767), with_fraction_bits(15)).tensor;
}

}  // namespace

void lower_op(Builder& builder, const hir::Conv& op) {
  const hir::Value& input = builder.input_value(0);
  const Shape& output = builder.output_value().shape;
  const Shape order = channels_last_order(input.rank());
  const auto [rows, columns] = windows_of(op.window, op.weights.values.sizes().slice(2).vec(), input.shape, output);
  lir::Conv conv{
      .batch = input.shape[0], .rows = rows, .columns = columns, .in_channels = input.shape[1], .groups = op.groups};
  if (op.pad_value.defined()) {
    for (const float real : to_vector<float>(op.pad_value)) conv.pad_value.push_back(input.quantizer->quantize(real));
  }
  at::Tensor integers = hir::integer_weights(op.weights).permute(order);
  Operand x = builder.input(0);
  // Shuffled channels stay where they are, and the weights take their order.
  const Layout pixels = permuted(x.layout, order);
  if (op.groups == 1 && !op.pad_value.defined() && pixels.axes.back().size() > 1 &&
      pixels.part(0, input.rank() - 1).walk().size() <= 1) {
    const Matrix matrix = as_matrix(builder, {x.tensor, pixels}, 1);
    x = matrix.x;
    integers = matrix.in_stored_order(integers);
  } else {
    x = builder.arranged(x, order);
  }
  builder.define(emit_conv(builder, std::move(conv), x, op.weights,
                           input.rank() == 4 ? integers : integers.unsqueeze(1), builder.target(),
                           dense_layout(output, order)));
}

void lower_op(Builder& builder, const hir::Linear& op) {
  builder.define(emit_linear(builder, builder.input(0), op.weights, builder.target()));
}

void lower_op(Builder& builder, const hir::MatMul& /*op*/) {
  const Shape& output = builder.output_value().shape;
  const Shape batch(output.begin(), output.end() - 2);
  std::array<Operand, 2> operands{builder.input(0), builder.input(1)};
  const auto matrix_of = [](const Operand& x) { return x.layout.part(x.layout.rank() - 2, x.layout.rank()); };
  const auto plan = [&](bool arrange_all) {
    std::vector<Layout> batches;
    for (Operand& x : operands) {
      if (!(arrange_all ? x.layout : matrix_of(x)).is_plain()) x = builder.arranged(x);
      batches.push_back(broadcast(x.layout.part(0, x.layout.rank() - 2), batch));
    }
    return plan_loops(batches, std::nullopt);
  };
  std::optional<Loops> loops = plan(false);
  if (!loops) loops = plan(true);
  for (size_t i = 0; i < operands.size(); ++i) {
    std::ranges::copy(matrix_of(operands[i]).view().strides, std::back_inserter(loops->views[i].strides));
  }

  const Quantizer a = builder.quantizer(operands[0]);
  const Quantizer b = builder.quantizer(operands[1]);
  const Quantizer y = builder.target();
  const int64_t depth = builder.input_value(0).shape.back();
  const double bound = static_cast<double>(depth) * largest_magnitude(a) * largest_magnitude(b);
  const FixedPoint fit = fit_factor(static_cast<double>(a.scale) * b.scale / y.scale, bound, y);
  const bool wide = !lir::matmul_sum_fits_32_bits({.quantizer = a}, {.quantizer = b}, depth);
  const lir::MatMul matmul{loops->shape,    output[batch.size()], depth,     output.back(), loops->views[0],
                           loops->views[1], fit.multipliers[0],   fit.shift, wide};
  builder.define(builder.emit(matmul, {operands[0].tensor, operands[1].tensor}, y, dense_layout(output)));
}

void lower_op(Builder& builder, const hir::Recurrent& op) {
  const bool is_lstm = op.cell == hir::Recurrent::Cell::Lstm;
  const Shape& sequence = builder.output_value().shape;
  lir::Recurrent loop{.cell = is_lstm ? lir::Recurrent::Cell::Lstm : lir::Recurrent::Cell::Gru,
                      .steps = sequence[0],
                      .batch = sequence[1],
                      .hidden = sequence[2],
                      .reverse = op.reverse,
                      .hidden_bits = fraction_bits_for(largest_real(builder.input_value(1)))};
  loop.gate_bits = gate_bits_for(builder, op);
  if (is_lstm) loop.cell_bits = cell_bits_for(builder, loop.steps);
  const Quantizer gates = with_fraction_bits(loop.gate_bits);
  const Quantizer hidden = with_fraction_bits(loop.hidden_bits);
  const Quantizer cell = with_fraction_bits(loop.cell_bits);
  const auto state = [&](size_t index, const Quantizer& quantizer) {
    return builder.arranged(builder.converted(builder.input(index), quantizer)).tensor;
  };

  const Operand from_input = emit_linear(builder, builder.arranged(builder.input(0)), op.input, gates);
  WeightedSums sums = weighted_sums(builder, op.hidden, hir::integer_weights(op.hidden), hidden, gates);
  loop.bias = std::move(sums.bias);
  loop.multiplier = std::move(sums.factors.multipliers);
  loop.shift = sums.factors.shift;
  std::vector<lir::TensorId> inputs{from_input.tensor, sums.weights, sigmoid_table(builder, loop.gate_bits),
                                    state(1, hidden)};
  if (is_lstm) inputs.push_back(state(2, cell));
  std::vector<Operand> results{builder.emit(std::move(loop), std::move(inputs), hidden, dense_layout(sequence))};
  if (is_lstm) results.push_back(builder.emit_output(cell, dense_layout(builder.output_value(1).shape)));
  for (size_t i = 0; i < results.size(); ++i) builder.define(results[i], i);
}

}  // namespace itc::lowering
