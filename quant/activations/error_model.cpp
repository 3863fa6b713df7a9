#include "quant/activations/error_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace itc::quant {

ErrorModel::Tail::Tail(const std::vector<float>& peaks, int64_t samples) : start(peaks[0]) {
  const int64_t count = std::min(std::clamp<int64_t>(samples / 4, 3, 16), std::ssize(peaks) - 1);
  for (int64_t i = 0; i < count; ++i) mean_excess += (peaks[i] - peaks[count]) / static_cast<double>(count);
}

double ErrorModel::Tail::end() const { return start + std::min(8 * mean_excess, start); }

double ErrorModel::Tail::clipped_by(double limit) const {
  if (mean_excess == 0) return 0;
  const double power = mean_excess * mean_excess;
  return limit >= start ? 2 * power * std::exp((start - limit) / mean_excess)
                        : std::pow(start + mean_excess - limit, 2) + power;
}

ErrorModel::ErrorModel(const RangeStatistics& statistics, const Sensitivity* sensitivity, const Interval& useful,
                       double margin)
    : bins_(statistics.histogram.bins),
      sensitivity_(sensitivity),
      useful_(useful),
      margin_(margin),
      low_tail_(statistics.dips, statistics.samples),
      high_tail_(statistics.peaks, statistics.samples) {
  // A sample that goes further than all before it seldom does so in one element only.
  constexpr double kElementsBeyond = 3;
  // A gradient holds only nearby and was seen on few samples, so no element counts as harmless to clip.
  constexpr double kLeastClippingWeight = 0.25;
  const std::vector<double>& counts = statistics.histogram.counts;
  double mean_weight = 1;
  if (sensitivity != nullptr) {
    const double nonzero = std::reduce(counts.begin(), counts.end()) - counts[0] - counts[Bins::kPerSign];
    mean_weight = std::reduce(sensitivity->to_noise.begin(), sensitivity->to_noise.end()) / std::max(nonzero, 1.0);
    if (mean_weight == 0) mean_weight = 1e-30;
  }
  tail_weight_ = kElementsBeyond * mean_weight;
  for (int bin = 0; bin < Bins::kCount; ++bin) {
    if (counts[bin] == 0 || bins_.centre(bin) == 0) continue;
    const double plain = counts[bin] * mean_weight;
    const double weight = sensitivity != nullptr ? sensitivity->to_noise[bin] : plain;
    const double value = std::clamp<double>(bins_.centre(bin), statistics.min, statistics.max);
    points_.push_back({value, weight, std::max(weight, plain * kLeastClippingWeight)});
  }
}

ExpectedError ErrorModel::operator()(const Quantizer& quantizer) const {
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
  return {rounding, (low > useful_.low ? std::max(below, clipping_at(low)) : 0) +
                        (high < useful_.high ? std::max(above, clipping_at(high)) : 0)};
}

double ErrorModel::clipping_at(double limit) const {
  return sensitivity_ == nullptr ? 0 : sensitivity_->to_clipping[bins_.index(static_cast<float>(limit / margin_))];
}

}  // namespace itc::quant
