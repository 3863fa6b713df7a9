#include "ir/hir/weights.hpp"

#include <ATen/ATen.h>

#include "ir/shape.hpp"

namespace itc::hir {

at::Tensor channel_scales(const Weights& weights) {
  return at::tensor(weights.grid->scales).expand({weights.values.size(0)});
}

at::Tensor along_rows(const at::Tensor& per_channel, const at::Tensor& like) {
  Shape shape(like.dim(), 1);
  shape[0] = -1;
  return per_channel.reshape(shape);
}

at::Tensor integer_weights(const Weights& weights) {
  const at::Tensor steps = weights.values / along_rows(channel_scales(weights), weights.values);
  return steps.round_().clamp_(weights.grid->min, weights.grid->max).to(at::kShort).contiguous();
}

at::Tensor integer_bias(const Weights& weights, float input_scale) {
  const at::Tensor scales = channel_scales(weights).to(at::kDouble) * input_scale;
  return (weights.bias.to(at::kDouble) / scales).round().to(at::kLong);
}

}  // namespace itc::hir
