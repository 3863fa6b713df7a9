#pragma once

#include <vector>

#include "export/c/target.hpp"

namespace itc::c {

/// Offers an LSTM or GRU whose product of state and weights runs as a linear layer on one of `target_kernels`.
/// The factors scale the estimates for the rest, which are those of a Cortex-M4.
void offer_recurrent(const Site& site, const std::function<std::vector<Kernel>(const Site&)>& target_kernels,
                     std::vector<Kernel>& kernels, double cycles = 1, double code_size = 1);

}  // namespace itc::c
