#include <ATen/ATen.h>

#include <algorithm>

#include "driver/integer_model.hpp"
#include "fuzz/oracles/oracles.hpp"

// Each operator is judged alone, on the operands that the integer model really gave it, so errors do not add up and
// the bound can stay below one step.

namespace itc::fuzz {
namespace {

/// Half a step for the rounding, and a quarter for multipliers, offsets and table entries that are rounded themselves.
constexpr double kSteps = 0.75;
/// The relative error of a multiplier with 15 significant bits, twice over.
constexpr double kShortMultiplier = 0x1p-14;
/// The relative error of the float32 reference.
constexpr double kFloatError = 0x1p-20;

double largest(const at::Tensor& x) { return x.abs().max().item<double>(); }

/// One node with the real values of its operands.
struct Use {
  const hir::Graph& graph;
  const hir::Node& node;
  hir::Tensors operands;

  [[nodiscard]] const Quantizer& quantizer(size_t position) const { return *graph[node.inputs[position]].quantizer; }
  [[nodiscard]] double step(size_t position) const {
    const hir::Value& value = graph[node.inputs[position]];
    return value.type == at::kFloat && value.quantizer ? value.quantizer->scale : 0;
  }
  [[nodiscard]] const Quantizer& output() const { return *graph[node.outputs[0]].quantizer; }
};

// Each of these gives the error that an operator may have beyond kSteps, in real units.

at::Tensor number(double value) { return at::scalar_tensor(value, at::kDouble); }

at::Tensor slack(const auto& /*op*/, const Use& /*use*/) { return number(0); }

double weighted_sum_slack(const hir::Weights& weights, const Use& use) {
  const double bias_step = use.step(0) * std::ranges::max(weights.grid->scales);
  return bias_step + kFloatError * largest(weights.values.abs().flatten(1).sum(1)) * largest(use.operands[0]);
}

at::Tensor slack(const hir::Conv& op, const Use& use) { return number(weighted_sum_slack(op.weights, use)); }
at::Tensor slack(const hir::Linear& op, const Use& use) { return number(weighted_sum_slack(op.weights, use)); }

at::Tensor slack(const hir::MatMul& op, const Use& use) {
  return kFloatError * hir::evaluate(op, {use.operands[0].abs(), use.operands[1].abs()})[0];
}

at::Tensor slack(const hir::Reduce& op, const Use& use) {
  if (op.kind != hir::Reduce::Kind::Sum && op.kind != hir::Reduce::Kind::Mean) return number(0);
  return kFloatError * hir::evaluate(op, {use.operands[0].abs()})[0];
}

/// A table for more than 8 bits is interpolated, which may add a quarter of an 8-bit step, or one step of more bits.
at::Tensor slack(const hir::Unary& /*op*/, const Use& use) {
  const bool interpolates = use.quantizer(0).bits > 8 && use.step(0) > 0;
  return number(interpolates ? use.output().scale * (use.output().bits <= 8 ? 0.05 : 0.8) : 0);
}

at::Tensor slack(const hir::Resample& op, const Use& use) {
  if (op.matrix.equal(op.matrix.round()))
    return number(kFloatError * largest(op.matrix.sum(1)) * largest(use.operands[0]));
  return number(kShortMultiplier * largest(op.matrix.ne(0).sum(1)) * largest(op.matrix) * largest(use.operands[0]));
}

/// Each exponential is rounded to 15 or 22 bits, and so each adds to the error of the sum.
at::Tensor slack(const hir::Softmax& op, const Use& use) {
  const at::Tensor shares = hir::evaluate(op, use.operands)[0];
  const int64_t length = shares.size(op.axis + 1);
  const double entry_error = use.output().bits <= 8 ? kShortMultiplier : kFloatError;
  return (shares * length + 1) * std::max(entry_error, static_cast<double>(length) * 0x1p-29) +
         shares * (kFloatError * largest(use.operands[0]));
}

/// The centre is rounded to a step of x, or to 1/128 of one for 8 bits, and the inverse root to 15 bits.
at::Tensor slack(const hir::Normalize& op, const Use& use) {
  const int64_t rank = use.operands[0].dim();
  const at::Tensor rows = use.operands[0].flatten(rank - op.gain.dim());
  const at::Tensor d = op.centered ? rows - rows.mean(-1, true) : rows;
  const at::Tensor spread = (d.square().mean(-1, true) + op.epsilon).sqrt();
  const double unit = use.step(0) / (use.quantizer(0).bits <= 8 ? 128 : 1) + kFloatError * largest(rows);
  const at::Tensor error = (d.abs() / spread + 1) * (unit / spread + kShortMultiplier);
  return error.view_as(use.operands[0]) * op.gain.abs();
}

/// How far the float result moves when one gate at a time is off by `error`.
at::Tensor divergence(const hir::Recurrent& op, const Use& use, double error) {
  const at::Tensor exact = hir::evaluate(op, use.operands)[0];
  at::Tensor farthest = at::zeros_like(exact);
  const int64_t gates = op.input.bias.numel() / op.hidden.values.size(1);
  for (int64_t turn = 0; turn < 2 * gates; ++turn) {
    hir::Recurrent disturbed = op;
    disturbed.input.bias = op.input.bias.clone();
    disturbed.input.bias.view({gates, -1})[turn / 2] += turn % 2 == 0 ? error : -error;
    farthest = at::maximum(farthest, (hir::evaluate(disturbed, use.operands)[0] - exact).abs());
  }
  return farthest.max();
}

/// Gates have up to 11 fraction bits, and the hidden weights pass each step's error on to the next. In an unstable
/// recurrence it grows with every step, in float too, and a few disturbances find only part of the worst.
at::Tensor slack(const hir::Recurrent& op, const Use& use) {
  const double gate_error =
      0x1p-10 + weighted_sum_slack(op.input, use) + std::ranges::max(op.hidden.grid->scales) * 0x1p-15;
  const double gain = 1 + largest(op.hidden.values.abs().sum(1));
  double state_error = 0;
  for (size_t position = 1; position < use.operands.size(); ++position) {
    if (use.graph[use.node.inputs[position]].is_constant()) state_error += use.step(position);
  }
  const double stable = (gate_error * static_cast<double>(use.operands[0].size(1)) + state_error) * gain;
  return (2 * divergence(op, use, gate_error)).to(at::kDouble).clamp_min(stable);
}

bool is_elementwise(const hir::Node& node) {
  return node.as<hir::Affine>() != nullptr || node.as<hir::Unary>() != nullptr || node.as<hir::Binary>() != nullptr ||
         node.as<hir::Compare>() != nullptr || node.as<hir::Cast>() != nullptr || node.as<hir::Requantize>() != nullptr;
}

/// The lowest and the highest result when each operand of an elementwise operator moves by 1/32 of its step, which
/// covers short multipliers and jumps in the formula.
std::pair<at::Tensor, at::Tensor> envelope(const Use& use, const at::Tensor& exact) {
  at::Tensor low = exact.to(at::kDouble);
  at::Tensor high = low;
  for (int corner = 0; is_elementwise(use.node) && corner < (1 << use.operands.size()); ++corner) {
    hir::Tensors moved = use.operands;
    for (size_t k = 0; k < moved.size(); ++k) {
      if (use.step(k) > 0) moved[k] = moved[k] + use.step(k) / ((corner >> k) % 2 == 0 ? 32 : -32);
    }
    const at::Tensor result = hir::evaluate(use.node, moved)[0].to(at::kDouble);
    low = at::fmin(low, result);
    high = at::fmax(high, result);
  }
  return {low, high};
}

void check_result(const Use& use, size_t position, const at::Tensor& exact, const at::Tensor& got) {
  const hir::Value& value = use.graph[use.node.outputs[position]];
  auto [low, high] = envelope(use, exact);
  double step = 1;
  if (value.type == at::kFloat) {
    const Quantizer& quantizer = *value.quantizer;
    step = quantizer.scale;
    const at::Tensor margin = std::visit([&](const auto& op) { return slack(op, use); }, use.node.op) +
                              exact.abs().nan_to_num() * (quantizer.bits <= 8 ? kShortMultiplier : kFloatError);
    const auto limited = [&](const at::Tensor& x) {
      return x.clamp(quantizer.dequantize(quantizer.min), quantizer.dequantize(quantizer.max));
    };
    // A table follows the function after it has been clamped.
    if (use.node.as<hir::Unary>() != nullptr) std::tie(low, high) = std::pair(limited(low), limited(high));
    low = limited(low - margin) - kSteps * step;
    high = limited(high + margin) + kSteps * step;
  }
  // Where rounding has left the operator's domain, any result will do.
  const at::Tensor excess =
      at::maximum(low - got.to(at::kDouble), got.to(at::kDouble) - high).masked_fill(exact.isfinite().logical_not(), 0);
  const int64_t worst = excess.argmax().item<int64_t>();
  const auto at_worst = [&](const at::Tensor& x) { return x.expand_as(excess).flatten()[worst].item<double>(); };
  expect(at_worst(excess) <= 0, "{} in layer {} gives {:.7g} for {:.7g}, which is {:.2f} steps beyond its bound",
         hir::name_of(use.node.op), use.graph.layers[use.node.layer].id, at_worst(got), at_worst(exact),
         at_worst(excess) / step);
}

lir::Meaning meaning_of(const hir::Value& value) {
  return value.type == at::kFloat  ? lir::Meaning::Real
         : value.type == at::kLong ? lir::Meaning::Integer
                                   : lir::Meaning::Boolean;
}

/// What the integer model holds for each value that it stores whole, and for each output.
hir::Tensors observe(const hir::Graph& graph, const lowering::Lowered& lowered, const IntegerSamples& samples) {
  const lir::Program& program = lowered.program;
  const lir::Interpreter interpreter(program);
  std::vector<hir::Tensors> seen(program.tensors.size());
  for (const std::vector<lir::Bytes>& sample : samples) {
    std::ignore = interpreter.run(sample, [&](lir::TensorId id, std::span<const std::byte> data) {
      seen[id].push_back(integers_of(program.tensors[id], data).clone());
    });
  }
  std::map<hir::ValueId, lowering::Placement> placements = lowered.placements;
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    const lir::Port& port = program.outputs[k];
    placements[graph.outputs[k].value] = {port.tensor, {0, dense_strides(port.shape)}};
  }
  hir::Tensors values(graph.values.size());
  for (const auto& [id, placement] : placements) {
    hir::Tensors views;
    for (const at::Tensor& flat : seen[placement.tensor]) {
      views.push_back(flat.as_strided(graph[id].shape, placement.view.strides, placement.view.offset));
    }
    if (views.empty() || graph[id].is_constant()) continue;
    values[id] = dequantize(at::stack(views), program.tensors[placement.tensor].quantizer, meaning_of(graph[id]));
  }
  return values;
}

/// A comparison reads a constant's true value.
at::Tensor constant_operand(const hir::Node& node, const hir::Value& value) {
  const bool is_rounded = value.type == at::kFloat && node.as<hir::Compare>() == nullptr;
  return (is_rounded ? hir::fake_quantize(value.constant, *value.quantizer) : value.constant).unsqueeze(0);
}

}  // namespace

void check_operators(const hir::Graph& quantized, const lowering::Lowered& lowered, const IntegerSamples& samples) {
  hir::Tensors values = observe(quantized, lowered, samples);
  for (hir::Node node : quantized.nodes) {
    Use use{quantized, node};
    for (const hir::ValueId id : node.inputs) {
      use.operands.push_back(quantized[id].is_constant() ? constant_operand(node, quantized[id]) : values[id]);
    }
    if (!std::ranges::all_of(use.operands, &at::Tensor::defined)) continue;
    if (auto* conv = node.as<hir::Conv>(); conv != nullptr && conv->pad_value.defined()) {
      conv->pad_value = hir::fake_quantize(conv->pad_value, use.quantizer(0));
    }
    // A formula such as x - sin(x) can cancel most of a float's digits.
    if (node.as<hir::Unary>() != nullptr && use.step(0) > 0) use.operands[0] = use.operands[0].to(at::kDouble);
    const hir::Tensors exact = hir::evaluate(node, use.operands);
    for (size_t k = 0; k < exact.size(); ++k) {
      at::Tensor& got = values[node.outputs[k]];
      if (got.defined()) {
        check_result(use, k, exact[k], got);
      } else if (hir::only_moves_data(node.op) && use.quantizer(0) == use.output() && node.clamp == hir::Clamp{}) {
        got = exact[k];
      }
    }
  }
}

}  // namespace itc::fuzz
