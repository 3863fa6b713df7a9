#pragma once

#include <vector>

#include "export/c/target.hpp"

namespace itc::c {

/// What plain C offers besides the portable kernels: convolution on packed weights of 2 or 4 bits.
[[nodiscard]] std::vector<Kernel> generic_kernels(const Site& site);

}  // namespace itc::c
