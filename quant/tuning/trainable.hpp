#pragma once

#include <functional>
#include <map>
#include <vector>

#include "ir/hir/evaluate.hpp"
#include "quant/gradients.hpp"
#include "quant/options.hpp"
#include "quant/widths.hpp"

namespace itc::quant {

/// Moves the rounding, scales and biases of a quantized graph down the gradient of a loss.
class Trainable {
 public:
  /// `part` is all or part of a quantized graph, and `reference` its float twin. Scales are tuned for those of the
  /// groups that `part` writes. `rate` scales all steps.
  Trainable(hir::Graph part, const hir::Graph& reference, const std::vector<Group>& groups, const Options& options,
            int steps, double rate);

  /// The loss of one share of one step's samples, given the differentiable graph and the hook that rounds its values.
  using Loss = std::function<at::Tensor(const hir::Graph&, const hir::Hook&, int64_t share)>;

  /// The shares run on all cores.
  void step(int64_t shares, const Loss& loss);

  /// Writes the result into the whole graph.
  void store(hir::Graph& graph) const;

 private:
  struct Layer {
    size_t position;
    at::Tensor steps;  ///< The weights in steps of their grid, before rounding.
    at::Tensor log_gain;
    at::Tensor bias_shift;  ///< In steps of the output.
  };

  [[nodiscard]] hir::Graph current() const;

  hir::Graph part_;
  Descent descent_;
  std::vector<Layer> layers_;
  std::vector<std::pair<const Group*, at::Tensor>> log_gains_;
};

}  // namespace itc::quant
