#include "quant/tuning/trainable.hpp"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include "ir/hir/batches.hpp"
#include "quant/fidelity.hpp"
#include "quant/weights/round_weights.hpp"

namespace itc::quant {
namespace {

// Per step: in steps of the weights' grid, in steps of the output, and as shares of a scale at 4 bits.
constexpr double kWeightRate = 0.02;
constexpr double kBiasRate = 0.01;
constexpr double kWeightScaleRate = 0.004;
constexpr double kRangeRate = 0.006;

}  // namespace

Trainable::Trainable(hir::Graph graph, const std::vector<Group>& groups, const Options& options, int steps)
    : start_(std::move(graph)), descent_(steps) {
  // Finer grids have smaller errors, which call for smaller changes to a scale.
  const auto gain_rate = [&](int bits) { return options.power_of_two ? 0 : std::exp2(4 - std::max(bits, 4)); };
  for (size_t position = 0; position < start_.nodes.size(); ++position) {
    const hir::Node& node = start_.nodes[position];
    const std::vector<const hir::Weights*> all = hir::weights_of(node.op);
    if (all.size() != 1 || all[0]->grid->trained) continue;
    const hir::Weights& weights = *all[0];
    layers_.push_back(
        {position, descent_.add(hir::integer_weights(weights).to(at::kFloat), kWeightRate),
         descent_.add(at::zeros({std::ssize(weights.grid->scales)}), gain_rate(weights.grid->bits) * kWeightScaleRate),
         descent_.add(at::zeros_like(weights.bias), kBiasRate)});
  }
  const hir::Edges edges(start_);
  for (const Group& group : groups) {
    if (group.fixed || !edges.writer[group.source] || options.power_of_two) continue;
    // From 8 bits up there is little to gain, and sums would lose the scales that they share.
    const int bits = start_[group.source].quantizer->bits;
    if (bits >= 8) continue;
    const at::Tensor log_gain = descent_.add(at::zeros({1}), gain_rate(bits) * kRangeRate);
    for (const hir::ValueId id : group.members) log_gains_[id] = log_gain;
  }
}

hir::Graph Trainable::current() const {
  hir::Graph graph = start_;
  for (const Layer& layer : layers_) {
    hir::Node& node = graph.nodes[layer.position];
    hir::Weights& weights = *hir::weights_of(node.op)[0];
    const at::Tensor scales = at::tensor(weights.grid->scales) * layer.log_gain.exp();
    const Quantizer grid{.min = weights.grid->min, .max = weights.grid->max};
    weights.values = hir::fake_quantize(layer.steps, grid) * hir::along_rows(scales, layer.steps);
    weights.bias = (weights.bias + layer.bias_shift * graph[node.outputs[0]].quantizer->scale) * layer.log_gain.exp();
    weights.grid->scales.assign(scales.const_data_ptr<float>(), scales.const_data_ptr<float>() + scales.numel());
  }
  return graph;
}

float Trainable::scale_of(hir::ValueId id) const {
  const auto found = log_gains_.find(id);
  return start_[id].quantizer->scale * (found == log_gains_.end() ? 1 : found->second.exp().item<float>());
}

/// Integers would keep flipping to the last step, and a bias that is rounded afterwards shifts a whole channel. So the
/// weights stop early, and the biases go onto their grids one layer at a time while all behind them can still adapt.
void Trainable::settle() {
  constexpr double kStart = 0.6;
  constexpr double kEnd = 0.8;
  const c10::NoGradGuard no_grad;
  while (settled_biases_ < layers_.size() &&
         descent_.elapsed() >= kStart + (kEnd - kStart) * static_cast<double>(settled_biases_) / layers_.size()) {
    if (settled_biases_ == 0) {
      for (const Layer& layer : layers_) descent_.freeze(layer.steps);
      for (const auto& [id, log_gain] : log_gains_) descent_.freeze(log_gain);
    }
    const Layer& layer = layers_[settled_biases_++];
    const hir::Node& node = start_.nodes[layer.position];
    const float unit = start_[node.outputs[0]].quantizer->scale;
    hir::Weights weights = *hir::weights_of(node.op)[0];
    weights.bias = weights.bias + layer.bias_shift * unit;
    layer.bias_shift.add_((rounded_bias(weights, scale_of(node.inputs[0])) - weights.bias) / unit);
    descent_.freeze(layer.bias_shift);
  }
}

void Trainable::step(int64_t shares, const Loss& loss) {
  settle();
  const hir::Hook fixed = rounding_hook(start_);
  const hir::Hook round = [&](hir::ValueId id, const at::Tensor& x) {
    const auto found = log_gains_.find(id);
    if (found == log_gains_.end()) return fixed(id, x);
    const Quantizer& quantizer = *start_[id].quantizer;
    return at::_fake_quantize_learnable_per_tensor_affine(x, found->second.exp() * quantizer.scale,
                                                          at::full({1}, quantizer.zero_point, at::kFloat),
                                                          quantizer.min, quantizer.max);
  };
  std::vector<hir::Tensors> slopes(shares);
  hir::parallel_tensor_work(
      shares, [&](int64_t share) { slopes[share] = gradients(loss(current(), round, share), descent_.parameters()); });
  for (int64_t share = 1; share < shares; ++share) {
    for (size_t i = 0; i < slopes[0].size(); ++i) slopes[0][i] += slopes[share][i];
  }
  descent_.step(slopes[0]);
  // Each weight is drawn back to its integer, so that only a steady gradient flips it and noise does not.
  constexpr double kPull = 0.3 * kWeightRate;
  const c10::NoGradGuard no_grad;
  for (const Layer& layer : layers_) layer.steps.lerp_(layer.steps.round(), kPull);
}

hir::Graph Trainable::result() const {
  const c10::NoGradGuard no_grad;
  hir::Graph graph = current();
  for (const auto& [id, log_gain] : log_gains_) graph[id].quantizer->scale = scale_of(id);
  for (const Layer& layer : layers_) {
    hir::Node& node = graph.nodes[layer.position];
    hir::Weights& weights = *hir::weights_of(node.op)[0];
    weights.bias = rounded_bias(weights, graph[node.inputs[0]].quantizer->scale);
  }
  return graph;
}

}  // namespace itc::quant
