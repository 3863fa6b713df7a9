#include "quant/tuning/trainable.hpp"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include "ir/hir/batches.hpp"
#include "quant/fidelity.hpp"
#include "quant/tunable.hpp"
#include "quant/weights/round_weights.hpp"

namespace itc::quant {

Trainable::Trainable(hir::Graph part, const hir::Graph& reference, const std::vector<Group>& groups,
                     const Options& options, int steps, double rate)
    : part_(std::move(part)), descent_(steps) {
  // Finer grids have smaller errors, which call for smaller changes to a scale.
  const auto gain_rate = [&](int bits) { return options.power_of_two ? 0 : rate * std::exp2(4 - std::max(bits, 4)); };
  const hir::Edges twins(reference);
  for (size_t position = 0; position < part_.nodes.size(); ++position) {
    const hir::Node& node = part_.nodes[position];
    const std::vector<const hir::Weights*> all = hir::weights_of(node.op);
    if (all.size() != 1 || all[0]->grid->trained) continue;
    const hir::Weights& weights = *all[0];
    const at::Tensor scales = hir::along_rows(hir::channel_scales(weights), weights.values);
    const at::Tensor exact = hir::weights_of(reference.nodes[*twins.writer[node.outputs[0]]].op)[0]->values / scales;
    const at::Tensor integers = hir::integer_weights(weights).to(at::kFloat);
    // Each weight starts inside its integer's interval, on the side of its float value, so the doubtful ones flip
    // first.
    layers_.push_back({position,
                       descent_.add(integers + (exact - integers).clamp(-0.45, 0.45), rate * tunable("WRATE", 0.01)),
                       descent_.add(at::zeros({std::ssize(weights.grid->scales)}),
                                    gain_rate(weights.grid->bits) * tunable("GAINRATE", 0.002)),
                       descent_.add(at::zeros_like(weights.bias), rate * tunable("BRATE", 0.01))});
  }
  const hir::Edges edges(part_);
  for (const Group& group : groups) {
    if (group.fixed || !edges.writer[group.source] || options.power_of_two) continue;
    log_gains_.emplace_back(
        &group, descent_.add(at::zeros({1}), gain_rate(part_[group.source].quantizer->bits) * tunable("ARATE", 0.002)));
  }
}

hir::Graph Trainable::current() const {
  hir::Graph graph = part_;
  for (const Layer& layer : layers_) {
    hir::Node& node = graph.nodes[layer.position];
    hir::Weights& weights = *hir::weights_of(node.op)[0];
    const at::Tensor scales = at::tensor(weights.grid->scales) * layer.log_gain.exp();
    const Quantizer grid{.min = weights.grid->min, .max = weights.grid->max};
    weights.values = hir::fake_quantize(layer.steps, grid) * hir::along_rows(scales, layer.steps);
    weights.bias = weights.bias + layer.bias_shift * graph[node.outputs[0]].quantizer->scale;
    weights.grid->scales.assign(scales.const_data_ptr<float>(), scales.const_data_ptr<float>() + scales.numel());
  }
  return graph;
}

void Trainable::step(int64_t shares, const Loss& loss) {
  std::map<hir::ValueId, const at::Tensor*> log_gain_of;
  for (const auto& [group, log_gain] : log_gains_) {
    for (const hir::ValueId id : group->members) log_gain_of[id] = &log_gain;
  }
  const hir::Hook fixed = rounding_hook(part_);
  const hir::Hook round = [&](hir::ValueId id, const at::Tensor& x) {
    const auto found = log_gain_of.find(id);
    if (found == log_gain_of.end()) return fixed(id, x);
    const Quantizer& quantizer = *part_[id].quantizer;
    return at::_fake_quantize_learnable_per_tensor_affine(x, found->second->exp() * quantizer.scale,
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
}

void Trainable::store(hir::Graph& graph) const {
  const c10::NoGradGuard no_grad;
  for (const auto& [group, log_gain] : log_gains_) {
    for (const hir::ValueId id : group->members) graph[id].quantizer->scale *= log_gain.exp().item<float>();
  }
  const hir::Graph tuned = current();
  const hir::Edges edges(graph);
  for (const Layer& layer : layers_) {
    const hir::Node& node = tuned.nodes[layer.position];
    hir::Weights weights = *hir::weights_of(node.op)[0];
    weights.bias = rounded_bias(weights, graph[node.inputs[0]].quantizer->scale);
    *hir::weights_of(graph.nodes[*edges.writer[node.outputs[0]]].op)[0] = std::move(weights);
  }
}

}  // namespace itc::quant
