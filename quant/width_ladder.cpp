#include "quant/width_ladder.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>

#include "ir/hir/batches.hpp"
#include "quant/fidelity.hpp"
#include "quant/wavefront.hpp"
#include "quant/weights/fit.hpp"
#include "quant/weights/round_weights.hpp"
#include "quant/widths.hpp"

namespace itc::quant {
namespace {

struct LayerCosts {
  int64_t weights = 0;
  int bits = 0;
  std::map<int, double> error;  ///< At the outputs, by width.
};

/// Rounds each layer at every width for the error at its own output, and runs the model once per layer to see how much
/// of that reaches the model's outputs.
std::map<std::string, LayerCosts> measure_layers(const hir::Graph& graph, const hir::Samples& samples,
                                                 const std::vector<int>& widths, const Options& options) {
  constexpr int kProbeBits = 4;
  const auto layers = static_cast<double>(std::max<int64_t>(std::ranges::count_if(graph.nodes, can_be_fitted), 1));
  const Fidelity fidelity(graph, hir::affordable(graph, samples, 3e11 / layers, 4, 128));
  const std::vector<int> planned = plan_weights(graph, options);
  constexpr int kSurveyBits = 8;  // Ranking the layers takes fewer rows than fitting narrow weights.
  Wavefront exact(graph, reservoir_of(graph, samples));
  std::map<std::string, LayerCosts> found;
  Progress progress("measuring each layer", std::ssize(graph.nodes));
  for (int position = 0; position < std::ssize(graph.nodes); ++position, progress.advance()) {
    const hir::Node& node = graph.nodes[position];
    const std::string& id = graph.layers[node.layer].id;
    if (!can_be_fitted(node) || options.layer_weight_bits.contains(id)) continue;
    exact.advance_to(position);
    const Moments moments = measure_moments(node.op, kSurveyBits, {exact[node.inputs[0]], exact[node.inputs[0]]});
    const hir::Weights& weights = *hir::weights_of(node.op)[0];
    const WeightRounder rounder(weights, conv_groups(node), std::nullopt, &moments, options);
    const WeightRounder::Result probe = rounder.round(kProbeBits);
    hir::Graph probed = graph;
    *hir::weights_of(probed.nodes[position].op)[0] = probe.weights;
    const double reach = fidelity.distance(probed) / std::max(probe.cost, 1e-30);
    LayerCosts& costs = found[id];
    costs.weights += weights.values.numel();
    costs.bits = planned[position];
    costs.error[costs.bits] += rounder.round(costs.bits).cost * reach;
    for (const int bits : widths) {
      if (bits < costs.bits) costs.error[bits] += (bits == kProbeBits ? probe.cost : rounder.round(bits).cost) * reach;
    }
  }
  return found;
}

}  // namespace

std::vector<LayerBits> width_ladder(const hir::Graph& graph, const hir::Samples& samples,
                                    const std::vector<int>& widths, const Options& options) {
  struct Rung {
    double price;  ///< Error per bit saved.
    std::string layer;
    int bits;
  };
  std::vector<Rung> rungs;
  for (const auto& [id, costs] : measure_layers(graph, samples, widths, options)) {
    double price = 0;
    for (auto wider = costs.error.rbegin(); std::next(wider) != costs.error.rend(); ++wider) {
      const auto& [bits, error] = *std::next(wider);
      price = std::max(price, (error - wider->second) / static_cast<double>(costs.weights * (wider->first - bits)));
      rungs.push_back({price, id, bits});
    }
  }
  std::ranges::stable_sort(rungs, {}, &Rung::price);
  std::vector<LayerBits> ladder{options.layer_weight_bits};
  for (const Rung& rung : rungs) {
    ladder.push_back(ladder.back());
    ladder.back()[rung.layer] = rung.bits;
  }
  return ladder;
}

}  // namespace itc::quant
