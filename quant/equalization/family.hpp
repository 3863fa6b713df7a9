#pragma once

#include <vector>

#include "quant/equalization/channel_flow.hpp"

namespace itc::quant {

/// Values that share channels, with the positions of the layers around them.
struct Family {
  std::vector<hir::ValueId> values;
  std::vector<int> writers;
  std::vector<int> readers;
  std::vector<int> limiters;  ///< Nodes that clamp one of the values from above, as ReLU6 does.
  bool has_free = false;
  bool has_locked = false;
};

/// The families with a channel that can take a factor, in the order of the graph.
[[nodiscard]] std::vector<Family> find_families(const hir::Graph& graph, const ChannelFlow& flow);

/// A reader's weights as [groups][outputs][inputs][taps].
[[nodiscard]] at::Tensor grouped_weights(const hir::Node& node);

/// Divides a writer's output channels, and multiplies a reader's input channels, by one factor each.
void divide_outputs(hir::Node& node, const at::Tensor& factors);
void multiply_inputs(hir::Node& node, const at::Tensor& factors);

}  // namespace itc::quant
