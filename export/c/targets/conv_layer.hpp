#pragma once

#include <cstring>
#include <vector>

#include "export/c/target.hpp"

namespace itc::c {

/// A Conv as kernels see it: they sum over the stored inputs, with the zero point folded into the bias.
struct ConvLayer {
  explicit ConvLayer(const Site& site);

  /// `index` runs over a channel's [rows][columns][group_inputs].
  [[nodiscard]] int32_t weight(int64_t channel, int64_t index) const {
    const std::byte* element = &w.data[(channel * depth + index) * w_size];
    if (w_size == 1) return static_cast<int8_t>(*element);
    int16_t value = 0;
    std::memcpy(&value, element, sizeof value);
    return value;
  }

  [[nodiscard]] int32_t weight(int64_t channel, int64_t row, int64_t column, int64_t input) const {
    return weight(channel, (row * op.columns.kernel + column) * group_inputs + input);
  }

  [[nodiscard]] bool is_depthwise() const { return op.groups > 1 && group_inputs == 1 && group_outputs == 1; }
  /// Each output pixel reads just the input pixel in its place.
  [[nodiscard]] bool is_pointwise() const;
  /// Whether each channel's sum, bias included, fits this many signed bits for any input of x's type.
  [[nodiscard]] bool sums_fit(int bits) const;

  const lir::Conv& op;
  const lir::Tensor& x;
  const lir::Tensor& w;
  const lir::Tensor& y;
  int x_size;  ///< Bytes per element.
  int w_size;
  int y_size;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t depth;        ///< Weights per output channel.
  int weight_bits = 2;  ///< The fewest that hold every weight.
  std::vector<int64_t> bias;
  std::vector<int64_t> bound;  ///< Of the magnitude of each channel's sum.
};

}  // namespace itc::c
