#pragma once

#include <vector>

#include "ir/lir/program.hpp"

namespace itc::c {

/// The positions of the nodes in an order that can run. It differs from the program's only if it needs less memory.
[[nodiscard]] std::vector<size_t> order_nodes(const lir::Program& program);

/// Whether each tensor is read after the run: the outputs and their lengths.
[[nodiscard]] std::vector<bool> find_results(const lir::Program& program);

}  // namespace itc::c
