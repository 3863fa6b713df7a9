#include "quant/activations/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scaling/int_scaling.hpp"

namespace itc::quant {
namespace {

/// Keeps products of scales far from the ends of float32.
constexpr double kSmallestThreshold = 1e-15;

double power_of_two_above(double x) { return std::exp2(std::ceil(std::log2(x) - 1e-9)); }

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

/// Unseen inputs go further than the samples did, the more so the fewer those are.
double margin_for(const RangeStatistics& statistics, const RangeLimits& limits, const Options& options) {
  if (limits.is_constant) return 1;
  return 1 + (options.synthetic_samples ? 0.2 : 0.3 / std::sqrt(statistics.samples));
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
  const ErrorModel error(statistics, sensitivity, limits.useful, margin_for(statistics, limits, options));
  const auto quantizer_of = [&](const Interval& range) { return quantizer_for(bounded(range), bits, options); };
  return quantizer_of(least_error_range(bounded(error.reach()),
                                        [&](const Interval& range) { return error(quantizer_of(range)).total(); }));
}

PricedQuantizer quantizer_at_scale(const RangeStatistics& statistics, const Sensitivity& sensitivity,
                                   const RangeLimits& limits, Quantizer scaled, const Options& options) {
  PricedQuantizer best{scaled, {.clipping = std::numeric_limits<double>::infinity()}};
  if (lattice_step(statistics)) return best;
  const ErrorModel error(statistics, &sensitivity, limits.useful, margin_for(statistics, limits, options));
  const auto consider = [&](int32_t zero_point) {
    scaled.zero_point = std::clamp(zero_point, scaled.min, scaled.max);
    if (scaled.dequantize(scaled.min) > limits.required.low || scaled.dequantize(scaled.max) < limits.required.high) {
      return;
    }
    if (const ExpectedError cost = error(scaled); cost.total() < best.error.total()) best = {scaled, cost};
  };
  consider(scaled.zero_point);
  if (options.symmetric || statistics.min == 0 || statistics.max == 0) return best;
  for (int32_t step = (scaled.max - scaled.min) / 4; step > 0; step /= 2) {
    const int32_t from = best.quantizer.zero_point;
    consider(from - step);
    consider(from + step);
  }
  return best;
}

double expected_cost(const Quantizer& quantizer, const RangeStatistics& statistics, const Sensitivity& sensitivity,
                     const RangeLimits& limits) {
  const std::optional<double> lattice = lattice_step(statistics);
  if (lattice && *lattice >= quantizer.scale && std::abs(std::remainder(*lattice, quantizer.scale)) < *lattice * 1e-5)
    return 0;
  return ErrorModel(statistics, &sensitivity, limits.useful, 1)(quantizer).total();
}

}  // namespace itc::quant
