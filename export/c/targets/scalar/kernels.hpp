#pragma once

// Kernels for cores that have no vector or DSP instructions.

#include <memory>
#include <vector>

#include "export/c/target.hpp"
#include "export/c/targets/layer_facts.hpp"
#include "export/c/targets/scalar/core.hpp"

namespace itc::c::scalar {

/// The frames of a kernel around kernels/scalar/tile.h and of its inner loop.
constexpr int64_t kTileStackBytes = 288;

using SharedLayer = std::shared_ptr<const ConvLayer>;

[[nodiscard]] std::vector<Kernel> cortex_m0_kernels(const Site& site);
[[nodiscard]] std::vector<Kernel> rv32_kernels(const Site& site);

/// A layer's sums fit 32 bits, and its output has up to 16.
void offer_conv(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels);
void offer_linear(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels);
void offer_depthwise(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels);

void offer_matmul(const Core& core, const Site& site, std::vector<Kernel>& kernels);

}  // namespace itc::c::scalar
