#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/hir/graph.hpp"

namespace itc::quant {

/// Which channel each position along one axis of a value belongs to.
struct Channels {
  int64_t axis = 0;
  std::vector<int64_t> ids;
};

/// A channel runs from the layers that write it, through operators that commute with a positive factor, to the layers
/// that read it. Dividing it in all its writers and multiplying it in all its readers changes no result.
struct ChannelFlow {
  std::map<hir::ValueId, Channels> values;
  std::vector<int> writers;  ///< Positions of nodes. Each writes the channels of its first output.
  std::vector<int> readers;  ///< Likewise, each reads those of its first input.
  std::vector<bool> locked;  ///< By id: it also reaches something that would notice a factor.
};

[[nodiscard]] ChannelFlow trace_channels(const hir::Graph& graph);

}  // namespace itc::quant
