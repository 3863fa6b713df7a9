#pragma once

#include <string>
#include <vector>

#include "ir/hir/evaluate.hpp"
#include "ir/hir/samples.hpp"

namespace itc::quant {

/// Rounds each float value that has a quantizer, as the integer model will.
[[nodiscard]] hir::Hook rounding_hook(const hir::Graph& graph);

/// The distance of a graph from the float model: noise power over signal power, summed over the outputs.
/// Parts that are concatenated into an output, such as boxes and scores, count as outputs of their own. An integer or
/// boolean output is judged by the floats that it is computed from.
class Fidelity {
 public:
  Fidelity(const hir::Graph& reference, hir::Samples samples);

  /// Runs the reference, or a graph made from it, and returns the judged values, weighted so that the squares of their
  /// errors sum to the distance.
  [[nodiscard]] hir::Tensors judged(const hir::Graph& graph, const hir::Tensors& inputs,
                                    const hir::Hook& hook = {}) const;

  /// The mean distance on the samples, with all of the graph's quantizers in effect.
  [[nodiscard]] double distance(const hir::Graph& graph) const;

 private:
  [[nodiscard]] hir::Tensors unweighted(const hir::Graph& graph, const hir::Tensors& inputs,
                                        const hir::Hook& hook) const;

  hir::Samples samples_;
  std::vector<hir::ValueId> values_;
  hir::Tensors weights_;
  hir::Tensors expected_;
};

}  // namespace itc::quant
