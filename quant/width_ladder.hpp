#pragma once

#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"
#include "quant/options.hpp"

namespace itc::quant {

/// Weight widths by layer, from those of the options down to 2 bits. Each rung is smaller than the one before, and
/// takes its bits where they cost the least output error, as measured on the samples. `widths` are those allowed.
[[nodiscard]] std::vector<LayerBits> width_ladder(const hir::Graph& graph, const hir::Samples& samples,
                                                  const std::vector<int>& widths, const Options& options);

}  // namespace itc::quant
