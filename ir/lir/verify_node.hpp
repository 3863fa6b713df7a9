#pragma once

#include <cstdint>
#include <span>

#include "ir/lir/program.hpp"

namespace itc::lir {

/// Kernels index with 32 bits, so no tensor is larger.
inline constexpr int64_t kMaxTensorBytes = INT32_MAX;
inline constexpr size_t kMaxRank = 32;

/// The number of elements. Throws InternalError unless each size is at least 1 and the product is within the limit.
int64_t checked_count(std::span<const int64_t> shape);

/// Checks an operator against its tensors, which must be valid themselves. Throws InternalError.
void verify_node(const Program& program, const Node& node);

}  // namespace itc::lir
