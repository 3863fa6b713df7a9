#pragma once

#include "ir/hir/function.hpp"
#include "lowering/lower/builder.hpp"

namespace itc::lowering {

/// A formula of integers that are too many for a table, computed step by step in int32. x covers its whole tensor.
/// Throws UserError for a step whose results are no integers.
[[nodiscard]] Operand emit_integer_formula(Builder& builder, const Operand& x, const hir::Formula& formula);

}  // namespace itc::lowering
