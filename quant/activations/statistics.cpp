#include "quant/activations/statistics.hpp"

#include <ATen/ATen.h>

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "ir/hir/batches.hpp"

namespace itc::quant {
namespace {

constexpr size_t kMostDistinct = 256;

std::optional<std::set<float>> few_distinct(std::span<const float> values) {
  std::vector<float> found;
  for (const float value : values) {
    const auto place = std::ranges::lower_bound(found, value);
    if (place != found.end() && *place == value) continue;
    if (found.size() == kMostDistinct) return std::nullopt;
    found.insert(place, value);
  }
  return std::set<float>(found.begin(), found.end());
}

void keep_highest(std::vector<float>& kept, const std::vector<float>& more) {
  constexpr size_t kKept = 17;
  kept.insert(kept.end(), more.begin(), more.end());
  std::ranges::sort(kept, std::greater());
  kept.resize(std::min(kept.size(), kKept));
}

bool rounds(const hir::Node& node) {
  const auto is_rounding = [](const hir::Step& step) {
    using enum hir::Function;
    return step.function == Floor || step.function == Ceil || step.function == Round || step.function == Trunc;
  };
  const auto* unary = node.as<hir::Unary>();
  return node.as<hir::Cast>() != nullptr || (unary != nullptr && std::ranges::any_of(unary->formula, is_rounding));
}

RangeStatistics range_of(at::Tensor x, bool may_be_discrete) {
  RangeStatistics range;
  for (at::Tensor sample : x.unbind()) {
    const std::span<const float> elements = elements_of(sample);
    const Eigen::Map<const Eigen::ArrayXf> array(elements.data(), std::ssize(elements));
    if (!std::isfinite(array.sum()) && !array.allFinite()) return range_of(x.nan_to_num(0, 0, 0), false);
    keep_highest(range.peaks, {std::max(array.maxCoeff(), 0.0F)});
    keep_highest(range.dips, {std::max(-array.minCoeff(), 0.0F)});
  }
  range.min = -range.dips[0];
  range.max = range.peaks[0];
  const std::span<const float> values = elements_of(x);
  range.histogram = Histogram(values, std::max(-range.min, range.max));
  range.samples = x.size(0);
  if (may_be_discrete) {
    range.is_whole = at::equal(x, x.round());
    range.distinct = range.is_whole ? std::set<float>() : few_distinct(values);
  }
  return range;
}

ChannelStatistics channels_of(const at::Tensor& x, int64_t axis) {
  const at::Tensor rows = x.movedim(axis + 1, -1).reshape({-1, x.size(axis + 1)}).contiguous();
  const int64_t width = rows.size(1);
  const at::Tensor sums = at::zeros({4, width});
  ChannelStatistics channels{rows[0].clone(), rows[0].clone(), sums[0], sums[1], sums[2], sums[3], rows.size(0)};
  float* __restrict min = channels.min.data_ptr<float>();
  float* __restrict max = channels.max.data_ptr<float>();
  float* __restrict sum = channels.sum.data_ptr<float>();
  float* __restrict squares = channels.squares.data_ptr<float>();
  float* __restrict fourth_powers = channels.fourth_powers.data_ptr<float>();
  float* __restrict nonzero = channels.nonzero.data_ptr<float>();
  const float* row = rows.const_data_ptr<float>();
  for (int64_t r = 0; r < channels.count; ++r, row += width) {
#pragma clang loop vectorize(assume_safety) interleave_count(1)
    for (int64_t c = 0; c < width; ++c) {
      const float value = row[c];
      min[c] = value < min[c] ? value : min[c];
      max[c] = value > max[c] ? value : max[c];
      sum[c] += value;
      squares[c] += value * value;
      fourth_powers[c] += (value * value) * (value * value);
      nonzero[c] += value != 0 ? 1.0F : 0.0F;
    }
  }
  return channels;
}

}  // namespace

std::span<const float> elements_of(at::Tensor& x) {
  if (!x.is_non_overlapping_and_dense()) x = x.contiguous();
  return {x.const_data_ptr<float>(), static_cast<size_t>(x.numel())};
}

void RangeStatistics::merge(RangeStatistics other) {
  if (samples == 0) {
    *this = std::move(other);
    return;
  }
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  keep_highest(peaks, other.peaks);
  keep_highest(dips, other.dips);
  histogram.merge(std::move(other.histogram));
  if (distinct && other.distinct) {
    distinct->merge(*other.distinct);
  } else {
    distinct.reset();
  }
  if (distinct && distinct->size() > kMostDistinct) distinct.reset();
  is_whole = is_whole && other.is_whole;
  samples += other.samples;
}

void ChannelStatistics::merge(ChannelStatistics other) {
  if (count == 0) {
    *this = std::move(other);
    return;
  }
  min = at::minimum(min, other.min);
  max = at::maximum(max, other.max);
  sum += other.sum;
  squares += other.squares;
  fourth_powers += other.fourth_powers;
  nonzero += other.nonzero;
  count += other.count;
}

Statistics observe(const hir::Graph& graph, const hir::Samples& samples, const std::set<hir::ValueId>& ranges_of,
                   const std::map<hir::ValueId, int64_t>& channel_axes) {
  const hir::Edges edges(graph);
  const auto may_be_discrete = [&](hir::ValueId id) {
    return !edges.writer[id] || rounds(graph.nodes[*edges.writer[id]]);
  };
  Statistics total;
  hir::reduce_batches(
      "calibrating", hir::batch_size(graph), samples,
      [&](const hir::Tensors& inputs, int64_t first) {
        Statistics batch;
        (void)hir::run(graph, inputs, [&](hir::ValueId id, const at::Tensor& x) {
          if (graph[id].is_constant() && first > 0) return x;
          if (ranges_of.contains(id)) batch.ranges[id] = range_of(x, may_be_discrete(id));
          if (const auto axis = channel_axes.find(id); axis != channel_axes.end()) {
            batch.channels[id] = channels_of(x, axis->second);
          }
          return x;
        });
        return batch;
      },
      [&](Statistics batch) {
        for (auto& [id, range] : batch.ranges) total.ranges[id].merge(std::move(range));
        for (auto& [id, channels] : batch.channels) total.channels[id].merge(std::move(channels));
      });
  return total;
}

}  // namespace itc::quant
