#pragma once

#include <vector>

#include "export/c/emit.hpp"
#include "export/c/group.hpp"

namespace itc::c {

/// Offsets into the arena.
struct Arena {
  std::vector<int64_t> tensors;  ///< By tensor, views included.
  std::vector<int64_t> scratch;  ///< By group.
  int64_t bytes = 0;
};

/// Packs the tensors, ring buffers and scratch of the groups, which cover all nodes in order. It searches a while
/// for a packing of at most `enough_bytes`.
[[nodiscard]] Arena lay_out_arena(const lir::Program& program, const Storage& storage, const std::vector<Group>& groups,
                                  int64_t alignment, int64_t enough_bytes);

/// Fills in the steps and blocks of `cost`.
void describe_arena(const lir::Program& program, const Storage& storage, const std::vector<Group>& groups,
                    const Arena& arena, Cost& cost);

}  // namespace itc::c
