#pragma once

#include <string>

#include "export/c/target.hpp"
#include "ir/lir/kernel_call.hpp"

namespace itc::c {

/// The kernel that runs any node on any target.
[[nodiscard]] Kernel portable_kernel(const Site& site, const Target& target);

/// What a kernel in C takes, once its parameters are folded.
struct Profile {
  int64_t code_bytes = 0;
  int64_t stack_bytes = 0;
  double cycles_per_output = 0;
  double cycles_per_term = 0;  ///< For each of the products or elements that go into an output.
};

/// The portable kernel of a node that takes one call, but with `itc_NAME` from `header` in its place, which has the
/// same parameters (as `itc_NAME_params`) and may overlap alike. `adapt` may change the arguments and the scratch.
[[nodiscard]] Kernel variant_kernel(const Site& site, const std::string& name, const std::string& header,
                                    const Profile& profile, const std::function<void(lir::KernelCall&)>& adapt = {});

/// Defines a function in which the call's parameters are constants, and returns the statement that calls it.
/// `code_bytes` bounds that function.
[[nodiscard]] std::string write_call(Unit& unit, const Site& site, const Operands& operands,
                                     const lir::KernelCall& call, int64_t code_bytes);

}  // namespace itc::c
