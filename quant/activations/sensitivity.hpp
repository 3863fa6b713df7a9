#pragma once

#include <map>
#include <vector>

#include "quant/activations/statistics.hpp"
#include "quant/fidelity.hpp"
#include "quant/options.hpp"

namespace itc::quant {

/// What errors in one value cost at the outputs, to first order, in the units of Fidelity. By bin of its histogram.
struct Sensitivity {
  /// The cost of independent errors of unit power on the bin's elements, as rounding makes.
  std::vector<double> to_noise = std::vector<double>(Bins::kCount);
  /// The cost of limiting the value to the bin's centre. Such errors share a sign, and so add up instead of cancelling.
  std::vector<double> to_clipping = std::vector<double>(Bins::kCount);
};

using Sensitivities = std::map<hir::ValueId, Sensitivity>;

/// Back-propagates one random projection of the outputs per sample, which serves all observed values at once. Large
/// models use only some of the samples.
[[nodiscard]] Sensitivities measure_sensitivity(const hir::Graph& graph, const hir::Samples& all,
                                                const Fidelity& fidelity, const Statistics& statistics,
                                                const Options& options);

}  // namespace itc::quant
