#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/hir/graph.hpp"
#include "quant/options.hpp"

namespace itc::quant {

/// Float values that share one quantizer, because data only moves between them.
struct Group {
  hir::ValueId source = 0;  ///< The member whose statistics stand for all.
  std::vector<hir::ValueId> members;
  int bits = 8;
  bool may_widen = false;
  std::optional<Quantizer> fixed;  ///< A trained one.
  std::string name;                ///< Of the input, or the id of the layer that writes it.
};

/// The groups of a graph with their widths. Below 8 bits, first and last layers and residual streams keep 8, and the
/// inner layers that read such a value get a narrow copy of it, which is added to the graph.
[[nodiscard]] std::vector<Group> plan_activations(hir::Graph& graph, const Options& options);

/// The width of each node's weights.
[[nodiscard]] std::vector<int> plan_weights(const hir::Graph& graph, const Options& options);

}  // namespace itc::quant
