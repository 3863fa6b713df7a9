#include "ir/hir/evaluate_windows.hpp"

#include <ATen/ATen.h>

#include <limits>

namespace itc::hir {
namespace {

/// oneDNN reads channels-last images in place, and has to reorder all others twice.
at::Tensor as_images(const at::Tensor& x) {
  const at::Tensor images = x.flatten(0, 1);
  return images.dim() == 4 ? images.contiguous(at::MemoryFormat::ChannelsLast) : images;
}

at::Tensor split_samples(const at::Tensor& images, const at::Tensor& x) {
  return images.unflatten(0, {x.size(0), x.size(1)});
}

/// Completes a 1-D window's sizes with a first axis.
Shape two_axes(Shape sizes) {
  if (sizes.size() == 1) sizes.insert(sizes.begin(), 1);
  return sizes;
}

/// Whether no window lies wholly in even padding. oneDNN can crash on one that does.
bool always_meets_input(const Conv& op, const at::Tensor& x) {
  const Window& window = op.window;
  for (int64_t axis = 0; axis < std::ssize(window.stride); ++axis) {
    const int64_t pad = window.pad_before[axis];
    const int64_t span = (op.weights.values.size(axis + 2) - 1) * window.dilation[axis];
    if (pad > span || (pad > 0 && window.dilation[axis] > x.size(axis + 3))) return false;
  }
  return true;
}

}  // namespace

at::Tensor pad_last_axes(const at::Tensor& x, const Shape& before, const Shape& after, double value) {
  Shape amounts;
  for (size_t axis = before.size(); axis-- > 0;) amounts.insert(amounts.end(), {before[axis], after[axis]});
  if (std::ranges::count(amounts, 0) == std::ssize(amounts)) return x;
  return at::constant_pad_nd(x, amounts, value);
}

at::Tensor padded_input(const Conv& op, const at::Tensor& x) {
  const auto pad = [&](const at::Tensor& images) {
    return pad_last_axes(images, op.window.pad_before, op.window.pad_after, 0);
  };
  const at::Tensor images = as_images(x);
  if (!op.pad_value.defined()) return pad(images);
  const at::Tensor border = 1 - pad(at::ones(images.sizes().slice(1)));
  return pad(images) + border * along_rows(op.pad_value, border);
}

at::Tensor convolve(const Conv& op, const at::Tensor& x) {
  const Window& window = op.window;
  const bool pads_itself =
      !op.pad_value.defined() && window.pad_before == window.pad_after && always_meets_input(op, x);
  const Shape none(window.stride.size(), 0);
  const at::Tensor images = pads_itself ? as_images(x) : padded_input(op, x);
  return split_samples(at::convolution(images, op.weights.values, op.weights.bias, window.stride,
                                       pads_itself ? window.pad_before : none, window.dilation, false, none, op.groups),
                       x);
}

at::Tensor pool(const Pool& op, const at::Tensor& x) {
  const bool is_max = op.kind == Pool::Kind::Max;
  const bool is_line = op.kernel.size() == 1;
  at::Tensor images = pad_last_axes(as_images(x), op.window.pad_before, op.window.pad_after,
                                    is_max ? -std::numeric_limits<double>::infinity() : 0);
  if (is_line) images = images.unsqueeze(2);
  const Shape kernel = two_axes(op.kernel);
  const Shape stride = two_axes(op.window.stride);
  images = is_max ? at::max_pool2d(images, kernel, stride, 0, two_axes(op.window.dilation))
                  : at::avg_pool2d(images, kernel, stride, 0, false, true, 1) / op.divisor;
  return split_samples(is_line ? images.squeeze(2) : images, x);
}

}  // namespace itc::hir
