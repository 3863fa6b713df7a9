#pragma once

#include <string>

#include "export/c/target.hpp"
#include "ir/lir/kernel_call.hpp"

namespace itc::c {

/// The kernel that runs any node on any target.
[[nodiscard]] Kernel portable_kernel(const Site& site, const Target& target);

/// Defines a function in which the call's parameters are constants, and returns the statement that calls it.
/// `code_bytes` bounds that function.
[[nodiscard]] std::string write_call(Unit& unit, const Site& site, const Operands& operands,
                                     const lir::KernelCall& call, int64_t code_bytes);

}  // namespace itc::c
