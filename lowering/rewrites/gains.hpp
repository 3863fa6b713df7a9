#pragma once

// Scales and shifts, and the data movement that they pass through on their way into a layer.

#include <ATen/core/Tensor.h>

#include <vector>

#include "lowering/rewrites/editor.hpp"

namespace itc::lowering {

/// `x * scale + shift`, with tensors of one shape.
struct Gain {
  at::Tensor scale;
  at::Tensor shift;
};

[[nodiscard]] Gain gain_of(const hir::Affine& op, int64_t rank);

[[nodiscard]] bool is_finite(const at::Tensor& tensor);
[[nodiscard]] bool is_max_pool(const Node& node);

/// What a node that only moves data makes of a tensor in its first input's place.
[[nodiscard]] at::Tensor moved(const Editor& editor, const Node& node, const at::Tensor& tensor);

/// The nodes that move data from a source to a value, from the value upward.
struct Path {
  std::vector<Node*> nodes;
  ValueId source = 0;
  bool is_split = false;  ///< Other slices read a value on the way.
};

[[nodiscard]] Path path_to(const Editor& editor, ValueId value, bool through_max_pools);

}  // namespace itc::lowering
