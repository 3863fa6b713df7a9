#pragma once

#include <cstdint>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::lir::testing {

using Values = std::vector<int64_t>;

/// A node's outputs, straight from the formulas in ops.hpp, in 128 bits and sharing no code with the kernels.
[[nodiscard]] std::vector<Values> reference(const Program& program, const Node& node,
                                            const std::vector<Values>& inputs);

}  // namespace itc::lir::testing
