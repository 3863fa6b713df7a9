#include "quant/activations/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quant/tunable.hpp"
#include "scaling/int_scaling.hpp"

namespace itc::quant {
namespace {

/// Keeps products of scales far from the ends of float32.
constexpr double kSmallestThreshold = 1e-15;

double power_of_two_above(double x) { return std::exp2(std::ceil(std::log2(x) - 1e-9)); }

/// What lies beyond the furthest value seen. As many unseen samples again hold about one that goes further, by an
/// exponentially distributed amount whose mean the gaps between the furthest samples show.
struct Tail {
  Tail(const std::vector<float>& peaks, int64_t samples) : start(peaks[0]) {
    const int64_t count = std::min(std::clamp<int64_t>(samples / 4, 3, 16), std::ssize(peaks) - 1);
    for (int64_t i = 0; i < count; ++i) mean_excess += (peaks[i] - peaks[count]) / static_cast<double>(count);
  }

  [[nodiscard]] double end() const { return start + std::min(8 * mean_excess, start); }

  /// The expected square of what a limit cuts off.
  [[nodiscard]] double clipped_by(double limit) const {
    if (mean_excess == 0) return 0;
    const double power = mean_excess * mean_excess;
    return limit >= start ? 2 * power * std::exp((start - limit) / mean_excess) : std::pow(start + mean_excess - limit, 2) + power;
  }

  double start = 0;
  double mean_excess = 0;
};

/// The error that a quantizer is expected to make on a value.
class ErrorModel {
 public:
  /// Values may turn out `margin` times as large as in the samples.
  ErrorModel(const RangeStatistics& statistics, const Sensitivity* sensitivity, const Interval& useful, double margin)
      : bins_(statistics.histogram.bins), sensitivity_(sensitivity), useful_(useful), margin_(margin),
        low_tail_(statistics.dips, statistics.samples), high_tail_(statistics.peaks, statistics.samples) {
    const std::vector<double>& counts = statistics.histogram.counts;
    double mean_weight = 1;
    if (sensitivity != nullptr) {
      const double nonzero = std::reduce(counts.begin(), counts.end()) - counts[0] - counts[Bins::kPerSign];
      mean_weight = std::reduce(sensitivity->to_noise.begin(), sensitivity->to_noise.end()) / std::max(nonzero, 1.0);
      if (mean_weight == 0) mean_weight = 1e-30;
    }
    tail_weight_ = tunable("TAIL", 2) * mean_weight;
    for (int bin = 0; bin < Bins::kCount; ++bin) {
      if (counts[bin] == 0 || bins_.centre(bin) == 0) continue;
      // A gradient holds only nearby and was seen on few samples, so no element counts as harmless to clip.
      const double plain = counts[bin] * mean_weight;
      const double weight = sensitivity != nullptr ? sensitivity->to_noise[bin] : plain;
      const double value = std::clamp<double>(bins_.centre(bin), statistics.min, statistics.max);
      points_.push_back({value, weight, std::max(weight, plain * tunable("PLAIN", 0.5))});
    }
  }

  [[nodiscard]] double operator()(const Quantizer& quantizer) const {
    const double step = quantizer.scale;
    const double low = quantizer.dequantize(quantizer.min);
    const double high = quantizer.dequantize(quantizer.max);
    double rounding = 0;
    double below = tail_weight_ * low_tail_.clipped_by(-low / margin_);
    double above = tail_weight_ * high_tail_.clipped_by(high / margin_);
    for (const Point& point : points_) {
      const double magnitude = std::abs(point.value);
      const double reach = std::clamp(point.value * margin_, useful_.low, useful_.high);
      rounding += point.rounding_weight * (magnitude < step / 2 ? magnitude * magnitude
                                           : magnitude < step   ? (step - magnitude) * (step - magnitude)
                                                                : step * step / 12);
      if (reach < low) below += point.clipping_weight * (low - reach) * (low - reach);
      if (reach > high) above += point.clipping_weight * (reach - high) * (reach - high);
    }
    return rounding + (low > useful_.low ? std::max(below, clipping_at(low)) : 0) +
           (high < useful_.high ? std::max(above, clipping_at(high)) : 0);
  }

  /// No wider range can be better.
  [[nodiscard]] Interval reach() const { return {-low_tail_.end() * margin_, high_tail_.end() * margin_}; }

 private:
  struct Point {
    double value;
    double rounding_weight;
    double clipping_weight;
  };

  [[nodiscard]] double clipping_at(double limit) const {
    if (sensitivity_ == nullptr) return 0;
    return tunable("SIGNED", 1) * sensitivity_->to_clipping[bins_.index(static_cast<float>(limit / margin_))];
  }

  Bins bins_;
  const Sensitivity* sensitivity_;
  Interval useful_;
  double margin_;
  Tail low_tail_;
  Tail high_tail_;
  double tail_weight_;
  std::vector<Point> points_;
};

Quantizer integer_range(int bits, const Options& options) {
  // An unsigned range is stored lower by half its size, so its narrow form drops the top of the signed range.
  const int64_t offset = options.symmetric ? 0 : min_int(true, false, bits);
  return {.min = static_cast<int32_t>(min_int(options.symmetric, options.narrow_acts, bits) + offset),
          .max = static_cast<int32_t>(max_int(options.symmetric, options.narrow_acts, bits) + offset),
          .bits = bits};
}

/// The largest step that all values are multiples of, such as 1 for pixels.
std::optional<double> lattice_step(const RangeStatistics& statistics) {
  if (statistics.is_whole) return 1;
  if (!statistics.distinct) return std::nullopt;
  std::set<float> values = *statistics.distinct;
  values.insert(0);
  double step = std::numeric_limits<double>::infinity();
  for (auto value = values.begin(); std::next(value) != values.end(); ++value) {
    step = std::min<double>(step, *std::next(value) - *value);
  }
  const double largest = std::max(-statistics.min, statistics.max);
  step = largest / std::round(largest / step);
  const auto is_multiple = [&](float value) { return std::abs(std::remainder(value, step)) < step * 1e-3; };
  return std::ranges::all_of(values, is_multiple) ? std::optional(step) : std::nullopt;
}

/// The quantizer that holds values on a lattice exactly, if there is one.
std::optional<Quantizer> exact_quantizer(const RangeStatistics& statistics, const Interval& range, int bits,
                                         const Options& options) {
  const std::optional<double> lattice = lattice_step(statistics);
  if (!lattice || *lattice < kSmallestThreshold || range.low == range.high) return std::nullopt;
  if (options.power_of_two && power_of_two_above(*lattice) != *lattice) return std::nullopt;
  Quantizer quantizer = integer_range(bits, options);
  const double levels = quantizer.max - quantizer.min;
  const double span = options.symmetric ? 2 * std::max(-range.low, range.high) : range.high - range.low;
  double step = *lattice;
  // With few levels in use, others may lie between them: leave room both for those and for larger values.
  while (8 * span <= levels * step) step /= 2;
  const double first = std::round(range.low / step);
  const double last = std::round(range.high / step);
  if (!options.symmetric) {
    const double spare = levels - (last - first);
    quantizer.zero_point = static_cast<int32_t>(std::clamp<double>(
        quantizer.min - first + std::floor(spare * first / (first - last)), quantizer.min, quantizer.max));
  }
  quantizer.scale = static_cast<float>(step);
  const bool fits = first + quantizer.zero_point >= quantizer.min && last + quantizer.zero_point <= quantizer.max;
  return fits ? std::optional(quantizer) : std::nullopt;
}

Interval percentile_range(const RangeStatistics& statistics, double percentile) {
  const Histogram& histogram = statistics.histogram;
  const double allowed = std::reduce(histogram.counts.begin(), histogram.counts.end()) * (1 - percentile / 100);
  const auto edge = [&](int first) {
    int bin = first + Bins::kPerSign - 1;
    for (double beyond = histogram.counts[bin]; bin > first && beyond <= allowed;) beyond += histogram.counts[--bin];
    return std::clamp(histogram.bins.centre(bin), statistics.min, statistics.max);
  };
  return {edge(Bins::kPerSign), edge(0)};
}

/// Moves one end of the range at a time, in ever finer steps, to where the error is least.
template <class Error>
Interval least_error_range(const Interval& widest, const Error& error) {
  Interval best = widest;
  double least = error(best);
  const auto consider = [&](double low_factor, double high_factor, const Interval& from) {
    const Interval candidate{std::max(from.low * low_factor, widest.low),
                             std::min(from.high * high_factor, widest.high)};
    if (const double cost = error(candidate); cost < least) std::tie(least, best) = std::pair(cost, candidate);
  };
  for (int i = 1; i <= 40; ++i) consider(std::exp2(-i / 4.0), std::exp2(-i / 4.0), widest);
  for (const double octaves : {1 / 2.0, 1 / 8.0, 1 / 32.0}) {
    for (const bool moves_low : {true, false}) {
      const Interval from = best;
      if ((moves_low ? from.low : from.high) == 0) continue;
      for (int i = -4; i <= 4; ++i)
        consider(moves_low ? std::exp2(i * octaves) : 1, moves_low ? 1 : std::exp2(i * octaves), from);
    }
  }
  return best;
}

}  // namespace

Quantizer quantizer_for(Interval range, int bits, const Options& options) {
  Quantizer quantizer = integer_range(bits, options);
  double threshold = options.symmetric ? std::max(-range.low, range.high) : range.high - range.low;
  if (threshold == 0) threshold = 1;
  threshold = std::max(threshold, kSmallestThreshold);
  const double scale = options.power_of_two
                           ? power_of_two_above(threshold) / PowerOfTwoIntScaling(options.symmetric)(bits)
                           : threshold / IntScaling(options.narrow_acts, options.symmetric)(bits);
  quantizer.scale = static_cast<float>(scale);
  if (!options.symmetric) {
    const double share_below = range.low == 0 ? 0 : range.low / (range.low - range.high);
    quantizer.zero_point =
        quantizer.min + static_cast<int32_t>(std::lround(share_below * (quantizer.max - quantizer.min)));
  }
  return quantizer;
}

Quantizer choose_quantizer(const RangeStatistics& statistics, const Sensitivity* sensitivity, const RangeLimits& limits,
                           int bits, const Options& options) {
  const auto bounded = [&](const Interval& range) {
    return Interval{std::min(std::max(range.low, limits.useful.low), limits.required.low),
                    std::max(std::min(range.high, limits.useful.high), limits.required.high)};
  };
  const Interval seen{statistics.min, statistics.max};
  if (const std::optional<Quantizer> exact = exact_quantizer(statistics, bounded(seen), bits, options)) return *exact;
  if (options.calibrator == Calibrator::MinMax) return quantizer_for(bounded(seen), bits, options);
  if (options.calibrator == Calibrator::Percentile) {
    return quantizer_for(bounded(percentile_range(statistics, options.percentile)), bits, options);
  }
  // Unseen inputs go further than the samples did, the more so the fewer those are.
  const double doubt =
      options.synthetic_samples ? tunable("SYNTH", 0.2) : tunable("MARGIN", 0.3) / std::sqrt(statistics.samples);
  const double margin = limits.is_constant ? 1 : 1 + doubt;
  const ErrorModel error(statistics, sensitivity, limits.useful, margin);
  const auto quantizer_of = [&](const Interval& range) { return quantizer_for(bounded(range), bits, options); };
  return quantizer_of(
      least_error_range(bounded(error.reach()), [&](const Interval& range) { return error(quantizer_of(range)); }));
}

double expected_cost(const Quantizer& quantizer, const RangeStatistics& statistics, const Sensitivity& sensitivity,
                     const RangeLimits& limits) {
  const std::optional<double> lattice = lattice_step(statistics);
  if (lattice && *lattice >= quantizer.scale && std::abs(std::remainder(*lattice, quantizer.scale)) < *lattice * 1e-5)
    return 0;
  return ErrorModel(statistics, &sensitivity, limits.useful, 1)(quantizer);
}

}  // namespace itc::quant
