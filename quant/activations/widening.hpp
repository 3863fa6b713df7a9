#pragma once

#include <functional>
#include <vector>

#include "quant/fidelity.hpp"
#include "quant/widths.hpp"

namespace itc::quant {

/// A group that may be widened.
struct Narrow {
  size_t group = 0;
  double cost = 0;           ///< Of its errors, at the outputs.
  double typical_steps = 0;  ///< How many steps of its grid a typical value spans. Outliers leave it few.
};

/// Whether rounding the activations alone takes a model so far from float that tensors should be widened.
[[nodiscard]] bool is_ruined(double distance);

/// Calls `widen_group`, which must change the graph's quantizers, for the groups that give the most accuracy for the
/// time that they add, until the model is mended. Returns the groups that it widened.
[[nodiscard]] std::vector<size_t> widen(const hir::Graph& graph, const std::vector<Group>& groups,
                                        const std::vector<Narrow>& narrow, double distance, const Fidelity& fidelity,
                                        const std::function<void(size_t)>& widen_group);

}  // namespace itc::quant
