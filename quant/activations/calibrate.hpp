#pragma once

#include <string>
#include <vector>

#include "quant/activations/statistics.hpp"
#include "quant/fidelity.hpp"
#include "quant/options.hpp"
#include "quant/widths.hpp"

namespace itc::quant {

/// The values whose ranges calibrate() needs.
[[nodiscard]] std::set<hir::ValueId> sources_of(const std::vector<Group>& groups);

/// Gives every value in use a quantizer, and widens those that their width would ruin where that is allowed.
/// Returns the names of the widened groups. The graph's weights are still float.
std::vector<std::string> calibrate(hir::Graph& graph, const std::vector<Group>& groups, const Statistics& statistics,
                                   const hir::Samples& samples, const Fidelity& fidelity, const Options& options);

/// The scale that a group would take if any were allowed, and what its errors would then cost at the outputs.
struct IdealScale {
  double scale = 1;
  double cost = 0;
};

/// By the groups' sources.
using IdealScales = std::map<hir::ValueId, IdealScale>;

[[nodiscard]] IdealScales ideal_scales(hir::Graph graph, const std::vector<Group>& groups, const Statistics& statistics,
                                       const hir::Samples& samples, const Fidelity& fidelity, Options options);

}  // namespace itc::quant
