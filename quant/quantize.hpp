#pragma once

#include <string>
#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"
#include "quant/options.hpp"

namespace itc::quant {

struct Quantized {
  hir::Graph graph;                ///< With a quantizer on every value in use and a grid for all weights.
  hir::Graph reference;            ///< Its float twin, node for node and value for value.
  std::vector<std::string> notes;  ///< What the summary must tell: widened tensors, ignored outliers, the effort kept.
};

/// Chooses all quantizers and integer weights of a tidy, rewritten graph.
[[nodiscard]] Quantized quantize(const hir::Graph& graph, const hir::Samples& samples, const Options& options);

/// Rounds the weights and leaves the activations in float, which takes no samples.
[[nodiscard]] Quantized quantize_weights(const hir::Graph& graph, const Options& options);

}  // namespace itc::quant
