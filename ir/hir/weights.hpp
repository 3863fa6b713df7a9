#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace itc::hir {

/// The symmetric integers that weights are rounded to.
struct WeightGrid {
  std::vector<float> scales;  ///< One per output channel, or one for all.
  int32_t min = 0;
  int32_t max = 0;
  int bits = 0;
  bool trained = false;  ///< It came with the model, and calibration leaves it alone.
};

/// Tensors are shared between copies of a graph, so replace them and never write into them.
struct Weights {
  at::Tensor values;  ///< float32 in PyTorch's axis order, output channels first. With a grid, they lie on it.
  at::Tensor bias;    ///< float32, one per output channel; zeros if the layer has none.
  std::optional<WeightGrid> grid;
};

/// The grid's scale for each output channel, as float32 [out].
[[nodiscard]] at::Tensor channel_scales(const Weights& weights);

/// `per_channel` shaped to broadcast along axis 0 of `like`.
[[nodiscard]] at::Tensor along_rows(const at::Tensor& per_channel, const at::Tensor& like);

/// The weights as int16 on their grid.
[[nodiscard]] at::Tensor integer_weights(const Weights& weights);

/// The bias as int64 at the scale `input_scale * weight scale`. It fits 32 bits if input and weights have at most 8.
[[nodiscard]] at::Tensor integer_bias(const Weights& weights, float input_scale);

}  // namespace itc::hir
