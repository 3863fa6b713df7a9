#pragma once

#include <memory>
#include <vector>

#include "export/c/targets/conv_layer.hpp"

namespace itc::c::m4 {

/// The kernels for Armv7E-M: Thumb-2 with the DSP extension.
[[nodiscard]] std::vector<Kernel> kernels(const Site& site);

using SharedLayer = std::shared_ptr<const ConvLayer>;

/// Any convolution or linear layer, as tiles of SMLAD over a strip of widened inputs.
void offer_conv(const SharedLayer& layer, std::vector<Kernel>& kernels);

/// 3x3 convolution with 16 products in place of 36 for each 2x2 outputs.
void offer_winograd(const SharedLayer& layer, std::vector<Kernel>& kernels);

/// Depthwise convolution, a channel at a time over a few pixels.
void offer_depthwise(const SharedLayer& layer, std::vector<Kernel>& kernels);

/// A product of two matrices, on the tiles of a convolution.
void offer_matmul(const Site& site, std::vector<Kernel>& kernels);

/// The sum of two dense 8-bit tensors, a word of each at a time.
void offer_add(const Site& site, std::vector<Kernel>& kernels);

}  // namespace itc::c::m4
