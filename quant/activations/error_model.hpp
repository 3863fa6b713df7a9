#pragma once

#include <vector>

#include "quant/activations/sensitivity.hpp"
#include "quant/activations/statistics.hpp"
#include "scaling/quantizer.hpp"

namespace itc::quant {

struct Interval {
  double low = 0;
  double high = 0;
};

struct ExpectedError {
  double rounding = 0;
  double clipping = 0;

  [[nodiscard]] double total() const { return rounding + clipping; }
};

/// The error that a quantizer is expected to make on a value. With a sensitivity, it counts by its effect on the
/// outputs.
class ErrorModel {
 public:
  /// Clipping outside `useful` is free. Values may turn out `margin` times as large as in the samples.
  ErrorModel(const RangeStatistics& statistics, const Sensitivity* sensitivity, const Interval& useful, double margin);

  [[nodiscard]] ExpectedError operator()(const Quantizer& quantizer) const;

  /// No wider range can be better.
  [[nodiscard]] Interval reach() const { return {-low_tail_.end() * margin_, high_tail_.end() * margin_}; }

 private:
  /// What lies beyond the furthest value seen. As many unseen samples again hold about one that goes further, by an
  /// exponentially distributed amount whose mean the gaps between the furthest samples show.
  struct Tail {
    Tail(const std::vector<float>& peaks, int64_t samples);

    [[nodiscard]] double end() const;
    /// The expected square of what a limit cuts off.
    [[nodiscard]] double clipped_by(double limit) const;

    double start = 0;
    double mean_excess = 0;
  };

  struct Point {
    double value;
    double rounding_weight;
    double clipping_weight;
  };

  [[nodiscard]] double clipping_at(double limit) const;

  Bins bins_;
  const Sensitivity* sensitivity_;
  Interval useful_;
  double margin_;
  Tail low_tail_;
  Tail high_tail_;
  double tail_weight_;
  std::vector<Point> points_;
};

}  // namespace itc::quant
