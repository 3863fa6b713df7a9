#pragma once

#include <optional>
#include <vector>

#include "export/c/arena.hpp"

namespace itc::c {

/// The kernels, the schedule and the memory of a model. It points into the ways that it was chosen from.
struct Plan {
  std::vector<Group> groups;
  std::vector<int64_t> live_bytes;  ///< By group.
  Arena arena;
  int64_t stack_bytes = 0;

  [[nodiscard]] int64_t ram_bytes() const { return arena.bytes + stack_bytes; }
};

struct Goal {
  double flash_price = 0;  ///< The cycles that one byte of flash is worth.
  std::optional<int64_t> ram_budget;
};

/// With a budget, the cheapest plan within it, or else the smallest. Without, the best by the target's weights.
[[nodiscard]] Plan make_plan(const lir::Program& program, const Storage& storage,
                             const std::vector<std::vector<Way>>& ways, const Target& target, const Goal& goal);

/// What the fastest ways take together, and what the smallest do. Neither is 0.
struct Extremes {
  double cycles = 1;
  double flash_bytes = 1;
};

[[nodiscard]] Extremes extremes_of(const std::vector<std::vector<Way>>& ways);

}  // namespace itc::c
