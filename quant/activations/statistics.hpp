#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"
#include "quant/activations/histogram.hpp"

namespace itc::quant {

/// Of the finite elements of a value. The range includes 0, as every quantizer's does.
struct RangeStatistics {
  float min = 0;
  float max = 0;
  Histogram histogram;
  std::vector<float> peaks;                 ///< The highest of the samples' maxima, falling.
  std::vector<float> dips;                  ///< Likewise for their minima, negated.
  std::optional<std::set<float>> distinct;  ///< For inputs, constants and integers, while there are few.
  bool is_whole = false;                    ///< For the same values: all elements are whole numbers.
  int64_t samples = 0;

  void merge(RangeStatistics other);
};

/// Along one axis of a value.
struct ChannelStatistics {
  at::Tensor min;
  at::Tensor max;
  at::Tensor sum;
  at::Tensor squares;
  at::Tensor fourth_powers;
  at::Tensor nonzero;
  int64_t count = 0;

  void merge(ChannelStatistics other);
};

struct Statistics {
  std::map<hir::ValueId, RangeStatistics> ranges;
  std::map<hir::ValueId, ChannelStatistics> channels;
};

/// Streams the samples through the float graph. `channel_axes` gives the axis for each value whose channels count.
[[nodiscard]] Statistics observe(const hir::Graph& graph, const hir::Samples& samples,
                                 const std::set<hir::ValueId>& ranges_of,
                                 const std::map<hir::ValueId, int64_t>& channel_axes = {});

/// The tensor's elements in memory order; it is copied first if they have gaps or repeats.
[[nodiscard]] std::span<const float> elements_of(at::Tensor& x);

}  // namespace itc::quant
