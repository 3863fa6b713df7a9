#include "quant/equalization/powers_of_two.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "quant/equalization/family.hpp"

namespace itc::quant {
namespace {

/// How much the error grows when a scale must be a power of two. A coarser one adds rounding noise with its square; a
/// finer one clips, which costs little at first and then much.
double penalty(double scale) {
  const double above_finer = std::log2(scale) - std::floor(std::log2(scale));
  return std::min(std::exp2(2 * (1 - above_finer)), 1 + 8 * above_finer * above_finer);
}

/// Tensors of one family share the factor, so the dearest of them have the most say.
double best_factor(const Family& family, const IdealScales& ideal) {
  constexpr int kCandidates = 64;
  std::vector<double> costs(kCandidates);
  const auto factor = [](int64_t candidate) { return std::exp2(static_cast<double>(candidate) / kCandidates); };
  for (const hir::ValueId id : family.values) {
    const auto found = ideal.find(id);
    for (int i = 0; i < kCandidates && found != ideal.end(); ++i) {
      costs[i] += found->second.cost * penalty(found->second.scale / factor(i));
    }
  }
  return factor(std::ranges::min_element(costs) - costs.begin());
}

}  // namespace

void align_to_powers_of_two(hir::Graph& graph, const ChannelFlow& flow, const IdealScales& ideal) {
  for (const Family& family : find_families(graph, flow)) {
    if (family.has_locked) continue;
    const auto factor = static_cast<float>(best_factor(family, ideal));
    const auto for_each_channel = [&](hir::ValueId id) { return at::full(std::ssize(flow.values.at(id).ids), factor); };
    for (const int position : family.writers)
      divide_outputs(graph.nodes[position], for_each_channel(graph.nodes[position].outputs[0]));
    for (const int position : family.readers)
      multiply_inputs(graph.nodes[position], for_each_channel(graph.nodes[position].inputs[0]));
    for (const int position : family.limiters) graph.nodes[position].clamp.high /= factor;
  }
}

}  // namespace itc::quant
