#pragma once

#include <functional>
#include <vector>

#include "quant/activations/ranges.hpp"
#include "quant/widths.hpp"

namespace itc::quant {

/// The best quantizer of a group, given by its position, at a scale.
using AtScale = std::function<PricedQuantizer(size_t group, float scale)>;

/// A sum rounds nothing if the scales of its operands are multiples of its own. Arranges that along a residual stream
/// wherever it saves more than their own scales would. All groups have quantizers already.
void share_scales_of_sums(hir::Graph& graph, const std::vector<Group>& groups, const AtScale& at_scale,
                          const Options& options);

}  // namespace itc::quant
