#include "quant/activations/accumulator.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/error.hpp"
#include "ir/lir/bounds.hpp"

namespace itc::quant {
namespace {

int32_t levels_of(const Quantizer& quantizer) { return quantizer.max - quantizer.min; }

/// Covers the same reals with a few integers less, or with half as many.
Quantizer coarser(Quantizer quantizer, bool power_of_two) {
  const double below = quantizer.zero_point - quantizer.min;
  const double above = quantizer.max - quantizer.zero_point;
  const double most = std::max(below, above);
  const double growth = power_of_two ? 2 : most / std::floor(most * 0.97);
  quantizer.scale *= static_cast<float>(growth);
  quantizer.min = quantizer.zero_point - static_cast<int32_t>(std::lround(below / growth));
  quantizer.max = quantizer.zero_point + static_cast<int32_t>(std::lround(above / growth));
  return quantizer;
}

}  // namespace

void fit_products_to_accumulator(hir::Graph& graph, const std::vector<Group>& groups, const Options& options) {
  constexpr int32_t kFewestLevels = 3;
  std::map<hir::ValueId, const Group*> group_of;
  for (const Group& group : groups) {
    for (const hir::ValueId id : group.members) group_of[id] = &group;
  }
  const auto spare_levels = [&](hir::ValueId id) {
    return group_of.at(id)->fixed ? 0 : levels_of(*graph[id].quantizer);
  };
  for (const hir::Node& node : graph.nodes) {
    if (node.as<hir::MatMul>() == nullptr) continue;
    const hir::Value& a = graph[node.inputs[0]];
    const hir::Value& b = graph[node.inputs[1]];
    const int limit = accumulator_limit(a.quantizer->bits, b.quantizer->bits, options);
    while (limit != 0 && !lir::matmul_sum(*a.quantizer, *b.quantizer, a.shape.back()).fits(limit)) {
      const hir::ValueId finer = std::ranges::max(node.inputs, {}, spare_levels);
      if (spare_levels(finer) <= kFewestLevels) {
        throw UserError("layer {}: a sum of {} products cannot fit an accumulator of {} bits; raise --acc-bits",
                        graph.layers[node.layer].id, a.shape.back(), limit);
      }
      const Quantizer quantizer = coarser(*graph[finer].quantizer, options.power_of_two);
      for (const hir::ValueId id : group_of.at(finer)->members) graph[id].quantizer = quantizer;
    }
  }
}

}  // namespace itc::quant
