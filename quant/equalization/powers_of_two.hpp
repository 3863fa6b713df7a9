#pragma once

#include "quant/activations/calibrate.hpp"
#include "quant/equalization/channel_flow.hpp"

namespace itc::quant {

/// Scales tensors through the weights around them, so that the scales they would take freely are powers of two and no
/// part of their range is wasted. The graph keeps its results.
void align_to_powers_of_two(hir::Graph& graph, const ChannelFlow& flow, const IdealScales& ideal);

}  // namespace itc::quant
