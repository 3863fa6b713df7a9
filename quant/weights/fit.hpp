#pragma once

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"
#include "quant/options.hpp"

namespace itc::quant {

/// Puts all weights on a grid, each at its nearest integer. Trained grids stay.
void round_to_nearest(hir::Graph& graph, const Options& options);

/// The same, but layer by layer, each making up for the error of those before it on a reservoir of the samples.
/// The graph is calibrated, and `reference` is its float twin.
void fit_weights(hir::Graph& graph, const hir::Graph& reference, const hir::Samples& samples, const Options& options);

/// As many of the samples as time and memory allow to hold through the graph twice.
[[nodiscard]] hir::Samples reservoir_of(const hir::Graph& graph, const hir::Samples& samples);

[[nodiscard]] int64_t conv_groups(const hir::Node& node);

/// Whether the node is a Conv or Linear whose weights are still to be rounded.
[[nodiscard]] bool can_be_fitted(const hir::Node& node);

}  // namespace itc::quant
