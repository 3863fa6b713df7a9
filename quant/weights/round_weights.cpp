#include "quant/weights/round_weights.hpp"
#include "quant/activations/accumulator.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "scaling/int_scaling.hpp"

namespace itc::quant {
namespace {

using at::Tensor;

constexpr int kUnclippedBits = 8;

Tensor power_of_two_above(const Tensor& x) {
  return at::pow(2, (x.to(at::kDouble).log2() - 1e-9).ceil()).to(at::kFloat);
}

}  // namespace

/// Roundings on several grids at once: each tensor's first axis counts the candidates, and its second the rows.
struct WeightRounder::Attempt {
  Tensor scales;
  Tensor integers;
  Tensor cost;
};

WeightRounder::WeightRounder(const hir::Weights& weights, int64_t groups, std::optional<Quantizer> input,
                             const Moments* moments, const Options& options)
    : original_(weights), options_(options), input_(input), bias_(weights.bias) {
  Tensor matrices = as_matrices(weights.values, groups);
  input_mean_ = at::zeros({groups, 1, matrices.size(2)});
  input_variance_ = at::ones_like(input_mean_);
  if (moments != nullptr && options.uses(Method::BiasCorrection)) {
    // A mean of very few rows is mostly chance.
    const double trust = static_cast<double>(moments->rows) / static_cast<double>(moments->rows + 4);
    input_mean_ = moments->input_mean.unsqueeze(1) * trust;
    bias_ = bias_ + moments->error_mean.flatten() * trust;
  }
  if (moments != nullptr && moments->covariance.defined()) {
    const Tensor variance = moments->covariance.diagonal(0, 1, 2).unsqueeze(1);
    input_variance_ = variance + variance.mean() * 0.01 + 1e-30;
    for (int64_t group = 0; group < groups; ++group) metrics_.emplace_back(moments->covariance[group], moments->rows);
    if (options.uses(Method::Refit)) {
      Tensor change = at::empty_like(matrices);
      for (int64_t group = 0; group < groups; ++group)
        change[group] = metrics_[group].correction(moments->error_covariance.select(1, group));
      matrices = matrices + change;
      bias_ = bias_ - (change * input_mean_).sum(2).flatten();
    }
    if (!options.uses(Method::ErrorFeedback)) metrics_.clear();
  }
  rows_ = matrices.flatten(0, 1);
}

Tensor WeightRounder::scales_for(const Tensor& thresholds, int bits) const {
  const double divisor = static_cast<double>(options_.power_of_two ? PowerOfTwoIntScaling(true)(bits)
                                                                   : IntScaling(options_.narrow_weights, true)(bits));
  // A dead channel's threshold is raised until its bias fits and its multiplier keeps 15 bits beside the largest.
  Tensor least = (rows_.abs().max() * std::exp2(-15)).clamp_min(1e-15).expand_as(bias_);
  if (input_) {
    const int bias_bits = std::max(bits, input_->bits) <= 8 ? 29 : 44;
    least = at::maximum(least, bias_.abs() / input_->scale * (divisor * std::exp2(-bias_bits)));
  }
  Tensor raised = at::maximum(thresholds, least);
  if (!options_.per_channel) raised = raised.amax(-1, true).expand_as(raised);
  return (options_.power_of_two ? power_of_two_above(raised) : raised) / divisor;
}

WeightRounder::Attempt WeightRounder::attempt(const Tensor& scales, const hir::WeightGrid& grid,
                                              bool with_feedback) const {
  const int64_t groups = input_mean_.size(0);
  const Tensor steps = (rows_ / scales.unsqueeze(2)).unflatten(1, {groups, -1});
  Attempt result{.scales = scales};
  if (with_feedback && !metrics_.empty()) {
    result.integers = at::empty_like(steps);
    result.cost = at::empty(steps.sizes().slice(0, 3));
    for (int64_t group = 0; group < groups; ++group) {
      const Tensor part = steps.select(1, group);
      const InputMetric::Rounded rounded =
          metrics_[group].round(part.flatten(0, 1), grid.min, grid.max, grid.bits >= kUnclippedBits);
      result.integers.select(1, group).copy_(rounded.integers.view(part.sizes()));
      result.cost.select(1, group).copy_(rounded.cost.view({part.size(0), -1}));
    }
  } else {
    result.integers = steps.round().clamp_(grid.min, grid.max);
    result.cost = (steps - result.integers).square_().mul_(input_variance_).sum(3);
  }
  return {scales, result.integers.flatten(1, 2), result.cost.flatten(1) * scales.square()};
}

/// The candidate of least cost, row by row or for all rows together.
WeightRounder::Attempt WeightRounder::best_of(const Tensor& scales, const hir::WeightGrid& grid,
                                              bool with_feedback) const {
  constexpr int64_t kElementsAtOnce = 1 << 20;
  Attempt best;
  for (const Tensor& some : scales.split(std::max<int64_t>(kElementsAtOnce / rows_.numel(), 1))) {
    Attempt all = attempt(some, grid, with_feedback);
    if (best.scales.defined()) {
      all = {at::cat({best.scales, all.scales}), at::cat({best.integers, all.integers}),
             at::cat({best.cost, all.cost})};
    }
    if (all.scales.size(0) == 1) {
      best = all;
      continue;
    }
    const Tensor winner = (options_.per_channel ? all.cost : all.cost.sum(1, true).expand_as(all.cost)).argmin(0, true);
    best = {all.scales.gather(0, winner), all.integers.take_along_dim(winner.unsqueeze(2), 0),
            all.cost.gather(0, winner)};
  }
  return best;
}

WeightRounder::Attempt WeightRounder::search(const hir::WeightGrid& grid) const {
  const Tensor largest = rows_.abs().amax(1).unsqueeze(0);
  const auto times = [&](const Tensor& thresholds, double from_octave, double to_octave, int64_t count) {
    return scales_for(thresholds * at::logspace(from_octave, to_octave, count, 2).unsqueeze(1), grid.bits);
  };
  const bool may_clip = grid.bits < kUnclippedBits;
  if (options_.power_of_two) return best_of(times(largest, 0, may_clip ? -2 : -1, may_clip ? 3 : 2), grid, true);
  if (!may_clip) return attempt(scales_for(largest, grid.bits), grid, true);

  Attempt nearest = best_of(times(largest, 0.2, grid.bits <= 3 ? -2 : -1.2, 12), grid, false);
  if (metrics_.empty()) return nearest;
  // Error feedback needs room for what it passes on, so it is tried around and above the best threshold without it.
  const auto tries =
      static_cast<int64_t>(std::clamp(4e9 / static_cast<double>(rows_.numel() * (rows_.size(1) + 200)), 2.0, 24.0));
  const Tensor thresholds = nearest.scales * IntScaling(options_.narrow_weights, true)(grid.bits);
  return best_of(times(thresholds, tries > 4 ? -0.2 : 0.05, tries > 4 ? 0.5 : 0.25, tries), grid, true);
}

Tensor WeightRounder::bias_for(const Attempt& attempt) const {
  const Tensor lost = rows_ - attempt.integers[0] * attempt.scales[0].unsqueeze(1);
  return bias_ + (lost.unflatten(0, {input_mean_.size(0), -1}) * input_mean_).sum(2).flatten();
}

/// For each row, the furthest that any input takes its sum, as a share of what the accumulator holds.
Tensor WeightRounder::accumulator_excess(const Attempt& attempt, int limit) const {
  const Tensor integers = attempt.integers[0].to(at::kDouble);
  const Tensor positive = integers.clamp_min(0).sum(1);
  const Tensor negative = integers.clamp_max(0).sum(1);
  const Tensor bias = (bias_for(attempt).to(at::kDouble) / (attempt.scales[0].to(at::kDouble) * input_->scale)).round();
  const double low = input_->min - input_->zero_point;
  const double high = input_->max - input_->zero_point;
  const Tensor furthest =
      at::maximum(bias + positive * high + negative * low, -(bias + positive * low + negative * high));
  return (furthest / static_cast<double>(max_int(true, false, limit))).unsqueeze(0);
}

WeightRounder::Result WeightRounder::round(int bits) const {
  hir::WeightGrid grid{.min = static_cast<int32_t>(min_int(true, options_.narrow_weights, bits)),
                       .max = static_cast<int32_t>(max_int(true, options_.narrow_weights, bits)),
                       .bits = bits};
  Attempt best = search(grid);
  const int limit = input_ ? accumulator_limit(bits, input_->bits, options_) : 0;
  // So many products of bytes and a bias of 29 bits always fit 32.
  constexpr int64_t kSafeLength = 1 << 15;
  bool fits = limit == 0 || (options_.accumulator_bits == 0 && rows_.size(1) <= kSafeLength);
  // Coarser steps make smaller integers. They grow slowly near the limit, since the first fit is the finest.
  for (int round = 0; round < 200 && !fits; ++round) {
    Tensor excess = accumulator_excess(best, limit);
    if (!options_.per_channel) excess = excess.max().expand_as(excess);
    const Tensor over = excess > 1;
    fits = !over.any().item<bool>();
    if (fits) break;
    const Tensor growth =
        options_.power_of_two ? at::full_like(best.scales, 2) : excess.pow(0.6).clamp_min(1.015).to(at::kFloat);
    best = attempt(at::where(over, best.scales * growth, best.scales), grid, true);
  }

  const Tensor scales = best.scales[0].contiguous();
  grid.scales.assign(scales.const_data_ptr<float>(),
                     scales.const_data_ptr<float>() + (options_.per_channel ? scales.numel() : 1));
  hir::Weights weights{from_matrices(best.integers[0] * scales.unsqueeze(1), original_.values), bias_for(best),
                       std::move(grid)};
  if (input_) weights.bias = rounded_bias(weights, input_->scale);
  return {std::move(weights), best.cost.sum().item<double>(), fits};
}

Tensor rounded_bias(const hir::Weights& weights, float input_scale) {
  return (hir::integer_bias(weights, input_scale) * (hir::channel_scales(weights).to(at::kDouble) * input_scale))
      .to(at::kFloat);
}

}  // namespace itc::quant
