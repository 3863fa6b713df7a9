#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>

namespace itc::quant {

/// The metric in which an error in a layer's weights is measured: the covariance H of its input, damped against chance
/// and factorized. An error e in one row of weights costs e' H e at the output.
class InputMetric {
 public:
  /// `covariance` is the lower triangle of one group's, from `rows` dot products.
  InputMetric(const at::Tensor& covariance, int64_t rows);
  InputMetric(InputMetric&&) noexcept;
  ~InputMetric();

  /// The change to the weights [outputs][columns] that best cancels an inherited error, shrunk by the share of it that
  /// is chance. The argument is one group's Moments::error_covariance.
  [[nodiscard]] at::Tensor correction(const at::Tensor& error_covariance) const;

  struct Rounded {
    at::Tensor integers;
    at::Tensor cost;  ///< Per row, in squared steps.
  };

  /// Rounds rows of weights, given in steps of their grid, one column at a time; the columns still to come make up for
  /// each error. With `pins_largest`, each row's weight of largest magnitude goes to its nearest integer.
  [[nodiscard]] Rounded round(const at::Tensor& steps, int32_t min, int32_t max, bool pins_largest) const;

 private:
  struct Factor;
  std::unique_ptr<Factor> factor_;
};

}  // namespace itc::quant
