#pragma once

#include <cstdint>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::c {

/// Where a tensor lies and when it is needed. Times are positions in the order of the nodes.
struct Home {
  lir::TensorId root = 0;  ///< The tensor that owns the buffer: itself, unless it is a view.
  int64_t offset = 0;
  bool shared = false;  ///< It is a view or has views.
  /// For a root, over all its views. The inputs are written at -1, and the results are read after the last node.
  int first = 0;
  int last = -2;

  [[nodiscard]] bool in_arena() const { return first <= last; }
};

struct Storage {
  std::vector<size_t> order;  ///< Positions in the program's nodes, as they run.
  std::vector<Home> homes;    ///< By tensor.
  std::vector<bool> is_view;  ///< By time: a slice or a concatenation that needs no code.
};

[[nodiscard]] Storage assign_storage(const lir::Program& program);

/// Whether the view reads adjacent elements in order.
[[nodiscard]] bool is_contiguous(const lir::View& view, const Shape& shape);

}  // namespace itc::c
