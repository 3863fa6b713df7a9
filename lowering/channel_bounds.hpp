#pragma once

// Interval analysis of an integer program, one channel at a time.

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::lowering {

struct Bounds {
  int64_t low = 0;
  int64_t high = 0;
};

/// Element i of a tensor stays within entry `i % size()`.
using ChannelBounds = std::vector<Bounds>;

/// The bounds of each tensor for any input.
[[nodiscard]] std::vector<ChannelBounds> channel_bounds(const lir::Program& program);

/// Whether each of that many innermost channels of the node's output depends only on the same channel of its inputs.
[[nodiscard]] bool keeps_channels_apart(const lir::Program& program, const lir::Node& node, int64_t channels);

[[nodiscard]] bool reads_padding(const lir::Conv& conv);

}  // namespace itc::lowering
