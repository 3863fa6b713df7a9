#pragma once

#include <vector>

#include "driver/device/verify.hpp"
#include "export/c/emit.hpp"

namespace itc::c::testing {

/// Builds and runs the C, and checks that it equals the interpreter and stays within its estimates of stack and flash.
Source check_c(const lir::Program& program, Options options, device::Toolchain toolchain = {});

/// `count` seeds, or as many as follow `--` on the command line, for a longer campaign.
[[nodiscard]] std::vector<uint64_t> seeds(int count);

}  // namespace itc::c::testing
