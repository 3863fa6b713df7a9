#pragma once

#include "export/c/target.hpp"
#include "ir/lir/isa.hpp"

namespace itc::c {

/// A processor with caches and vectors, which runs the kernels of kernels/simd.
[[nodiscard]] Target simd_target(std::string_view name, lir::Isa isa);

}  // namespace itc::c
