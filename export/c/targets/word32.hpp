#pragma once

#include <vector>

#include "export/c/target.hpp"

namespace itc::c {

/// Offers plain C that keeps to 32-bit words wherever it can, for Add, Multiply, Rescale, Table, Softmax and Normalize.
/// The factors scale its estimates, which are those of a Cortex-M4.
void offer_word32(const Site& site, std::vector<Kernel>& kernels, double cycles = 1, double code_size = 1);

}  // namespace itc::c
