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
  Trainable(hir::Graph graph, const std::vector<Group>& groups, const Options& options, int steps);

  /// The loss of one share of one step's samples, given the differentiable graph and the hook that rounds its values.
  using Loss = std::function<at::Tensor(const hir::Graph&, const hir::Hook&, int64_t share)>;

  /// The shares run on all cores.
  void step(int64_t shares, const Loss& loss);

  [[nodiscard]] hir::Graph result() const;

 private:
  struct Layer {
    size_t position;
    at::Tensor steps;  ///< The weights in steps of their grid, before rounding.
    at::Tensor log_gain;
    at::Tensor bias_shift;  ///< In steps of the output.
  };

  [[nodiscard]] hir::Graph current() const;
  [[nodiscard]] float scale_of(hir::ValueId id) const;
  void settle();

  hir::Graph start_;
  Descent descent_;
  std::vector<Layer> layers_;
  size_t settled_biases_ = 0;
  std::map<hir::ValueId, at::Tensor> log_gains_;  ///< The members of a group share theirs.
};

}  // namespace itc::quant
