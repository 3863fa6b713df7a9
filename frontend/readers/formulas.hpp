#pragma once

// Layers that several kinds of file name and ATen has no operator for.

#include <ATen/ATen.h>

namespace itc::frontend {

/// Divides by a power of the mean square of `size` channels, `before` of which precede a channel's own.
inline at::Tensor local_response_norm(const at::Tensor& x, int64_t size, int64_t before, double alpha, double beta,
                                      double offset) {
  const at::Tensor squares = x.pow(2).reshape({x.size(0), 1, x.size(1), -1});
  const at::Tensor means =
      at::avg_pool2d(at::constant_pad_nd(squares, {0, 0, before, size - 1 - before}), {size, 1}, 1);
  return x * (means.reshape(x.sizes()) * alpha + offset).pow(-beta);
}

/// [...][steps][width] as [...][heads][steps][width / heads].
inline at::Tensor split_heads(const at::Tensor& x, int64_t heads) {
  return x.unflatten(-1, {heads, -1}).transpose(-2, -3);
}

inline at::Tensor join_heads(const at::Tensor& x) { return x.transpose(-2, -3).flatten(-2); }

}  // namespace itc::frontend
