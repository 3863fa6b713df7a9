#pragma once

#include <map>

#include "quant/activations/statistics.hpp"
#include "quant/equalization/channel_flow.hpp"
#include "quant/options.hpp"

namespace itc::quant {

/// The values whose channels equalize() needs statistics of, with their axes.
[[nodiscard]] std::map<hir::ValueId, int64_t> channel_axes(const hir::Graph& graph, const ChannelFlow& flow);

/// Moves the differences between a tensor's channels into the weights before and after it, as far as that lowers the
/// rounding noise of both together. Within the ranges observed, the graph keeps its results.
void equalize(hir::Graph& graph, const ChannelFlow& flow, const Statistics& statistics, const Options& options);

}  // namespace itc::quant
