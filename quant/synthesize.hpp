#pragma once

#include <optional>
#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"
#include "ir/input_range.hpp"

namespace itc::quant {

/// Inputs that give the graph's BatchNorm layers the statistics that they saw in training, within the ranges if there
/// is one per input. Nothing if it has no such layer, or an integer input with no range. Takes the graph as imported.
[[nodiscard]] std::optional<hir::Samples> samples_from_batch_norm(const hir::Graph& graph,
                                                                  const std::vector<InputRange>& ranges);

/// Seeded patterns, from smooth to rough, that span one range per input.
[[nodiscard]] hir::Samples samples_from_ranges(const hir::Graph& graph, const std::vector<InputRange>& ranges);

}  // namespace itc::quant
