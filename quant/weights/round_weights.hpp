#pragma once

#include <optional>

#include "ir/hir/weights.hpp"
#include "quant/options.hpp"
#include "quant/weights/error_feedback.hpp"
#include "quant/weights/moments.hpp"
#include "scaling/quantizer.hpp"

namespace itc::quant {

/// Rounds one layer's weights. Without moments each goes to its nearest integer. With them, the weights and the bias
/// first make up for the error that the layer inherits, and then for each other's rounding.
class WeightRounder {
 public:
  /// `input` is absent while activations stay in float.
  WeightRounder(const hir::Weights& weights, int64_t groups, std::optional<Quantizer> input, const Moments* moments,
                const Options& options);

  struct Result {
    hir::Weights weights;
    double cost = 0;  ///< The power of the error that rounding adds, summed over the output channels.
    bool fits_accumulator = true;
  };

  [[nodiscard]] Result round(int bits) const;

 private:
  struct Attempt;

  [[nodiscard]] at::Tensor scales_for(const at::Tensor& thresholds, int bits) const;
  [[nodiscard]] Attempt attempt(const at::Tensor& scales, const hir::WeightGrid& grid, bool with_feedback) const;
  [[nodiscard]] Attempt best_of(const at::Tensor& scales, const hir::WeightGrid& grid, bool with_feedback) const;
  [[nodiscard]] Attempt search(const hir::WeightGrid& grid) const;
  [[nodiscard]] at::Tensor bias_for(const Attempt& attempt) const;
  [[nodiscard]] at::Tensor accumulator_excess(const Attempt& attempt, int limit) const;

  const hir::Weights& original_;
  const Options& options_;
  std::optional<Quantizer> input_;
  at::Tensor rows_;  ///< [outputs][columns]
  at::Tensor bias_;
  at::Tensor input_mean_;  ///< Both [groups][1][columns]
  at::Tensor input_variance_;
  std::vector<InputMetric> metrics_;  ///< One per group, or none.
};

/// The bias on the grid of the accumulator.
[[nodiscard]] at::Tensor rounded_bias(const hir::Weights& weights, float input_scale);

}  // namespace itc::quant
