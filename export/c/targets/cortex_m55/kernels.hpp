#pragma once

#include <memory>
#include <vector>

#include "export/c/targets/cortex_m55/requantizer.hpp"

namespace itc::c::m55 {

/// The kernels for Armv8.1-M with Helium. They need its integer part only.
[[nodiscard]] std::vector<Kernel> kernels(const Site& site);

using SharedLayer = std::shared_ptr<const ConvLayer>;

/// Any convolution or linear layer, as tiles of VMLADAVA.
void offer_conv(const SharedLayer& layer, const Requantizer& requantizer, std::vector<Kernel>& kernels);

/// Depthwise convolution, a vector of channels at a time, on the input where it lies.
void offer_depthwise(const SharedLayer& layer, const Requantizer& requantizer, std::vector<Kernel>& kernels);

/// A product of two matrices, on the tiles of a convolution.
void offer_matmul(const Site& site, std::vector<Kernel>& kernels);

/// The sum of two dense 8-bit tensors.
void offer_add(const Site& site, std::vector<Kernel>& kernels);

}  // namespace itc::c::m55
