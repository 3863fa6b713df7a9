#pragma once

// A value whose size depends on the data has the shape of its bound, and a length: the rows of axis 0 in use.

#include "frontend/trace/value.hpp"

namespace itc::frontend {

[[nodiscard]] Value with_length(Value value, const Value& length);

/// Adds an operator so that unused rows never reach a row in use. Throws Unsupported where they would.
Values emit_with_lengths(const hir::Op& op, const Values& operands);

}  // namespace itc::frontend
