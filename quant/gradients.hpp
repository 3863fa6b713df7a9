#pragma once

#include <ATen/core/Tensor.h>

#include "ir/hir/evaluate.hpp"

namespace itc::quant {

/// The gradient of a scalar for each of the tensors; zeros for those that it does not depend on.
[[nodiscard]] hir::Tensors gradients(const at::Tensor& loss, const hir::Tensors& of);

/// Minimizes a loss with Adam, at a rate that falls to zero along half a cosine.
class Descent {
 public:
  explicit Descent(int steps) : steps_(steps) {}

  /// Returns a copy of `start` to compute the loss from, which moves by about `rate` per step at first.
  at::Tensor add(const at::Tensor& start, double rate);

  [[nodiscard]] const hir::Tensors& parameters() const { return parameters_; }

  /// Stops moving a parameter, and leaves it out of parameters().
  void freeze(const at::Tensor& parameter);

  /// The share of the steps that has been taken.
  [[nodiscard]] double elapsed() const { return static_cast<double>(taken_) / steps_; }

  /// Takes one step against the gradients of parameters().
  void step(const hir::Tensors& slopes);

 private:
  int steps_;
  int taken_ = 0;
  hir::Tensors parameters_;
  hir::Tensors means_;
  hir::Tensors powers_;
  std::vector<double> rates_;
};

}  // namespace itc::quant
