#pragma once

#include <cstdint>
#include <optional>

#include "ir/lir/program.hpp"

namespace itc::lowering {

struct Pruned {
  lir::Program program;
  int64_t channels = 0;  ///< How many were removed.
};

/// Removes the channels that are constant for every input, or that nothing reads, and folds the constants into the next
/// biases. The result is verified, has the same nodes in the same order and gives the same outputs bit for bit; tensor
/// ids change. Returns nothing if no channel can go.
[[nodiscard]] std::optional<Pruned> without_constant_channels(const lir::Program& program);

}  // namespace itc::lowering
