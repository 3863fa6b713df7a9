#include <ATen/ATen.h>

#include <numeric>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

struct Convolution {
  Value weight;
  Value bias;
  hir::Window window;
  int64_t groups = 1;
};

Value convolve(Value x, Convolution conv);

Value with_padding(const Value& x, int64_t axis, int64_t before, int64_t after) {
  hir::Pad pad{Shape(x.rank()), Shape(x.rank())};
  pad.before[axis] = before;
  pad.after[axis] = after;
  return before == 0 && after == 0 ? x : emit(pad, {x});
}

/// Three axes: the taps along the first become channels, and its positions the batch.
Value convolve_volume(const Value& x, Convolution conv) {
  hir::Window& window = conv.window;
  const Value padded = with_padding(x, 2, window.pad_before[0], window.pad_after[0]);
  const int64_t taps = conv.weight.size(2);
  const int64_t depth = (padded.size(2) - (taps - 1) * window.dilation[0] - 1) / window.stride[0] + 1;
  Values planes;
  for (int64_t tap = 0; tap < taps; ++tap) {
    planes.push_back(
        unsqueeze(transpose(slice(padded, 2, tap * window.dilation[0], depth, window.stride[0]), 1, 2), 3));
  }
  for (Shape* sizes : {&window.stride, &window.dilation, &window.pad_before, &window.pad_after})
    sizes->erase(sizes->begin());
  conv.weight = reshape(conv.weight, {conv.weight.size(0), -1, conv.weight.size(3), conv.weight.size(4)});
  const Value images = convolve(reshape(concat(planes, 3), {x.size(0) * depth, -1, x.size(3), x.size(4)}), conv);
  return transpose(reshape(images, {x.size(0), depth, images.size(1), images.size(2), images.size(3)}), 1, 2);
}

/// Weights that depend on the input, as in a tracker's correlation, multiply a copy of every window.
Value multiply_windows(Value x, const Convolution& conv) {
  const hir::Window& window = conv.window;
  const int64_t axes = x.rank() - 2;
  Shape result = {x.size(0), conv.weight.size(0)};
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t axis = 2 + 2 * i;
    x = with_padding(x, axis, window.pad_before[i], window.pad_after[i]);
    const at::Tensor taps = at::arange(conv.weight.size(2 + i)) * window.dilation[i];
    const at::Tensor starts = at::arange(0, x.size(axis) - taps[-1].item<int64_t>(), window.stride[i]);
    x = move_axis(pick(x, axis, taps.unsqueeze(1) + starts), axis, 2 + i);
    result.push_back(starts.numel());
  }
  const Value rows = reshape(conv.weight, {conv.groups, result[1] / conv.groups, -1});
  return reshape(matmul(rows, reshape(x, {result[0], conv.groups, rows.size(2), -1})), result);
}

/// Negative padding crops.
Value convolve(Value x, Convolution conv) {
  for (size_t i = 0; i < conv.window.stride.size(); ++i) {
    const int64_t front = std::max<int64_t>(-conv.window.pad_before[i], 0);
    const int64_t back = std::max<int64_t>(-conv.window.pad_after[i], 0);
    conv.window.pad_before[i] += front;
    conv.window.pad_after[i] += back;
    if (front + back >= x.size(i + 2)) {
      x = with_padding(x, i + 2, std::exchange(conv.window.pad_before[i], 0),
                       std::exchange(conv.window.pad_after[i], 0));
    }
    x = slice(x, i + 2, front, x.size(i + 2) - front - back);
  }
  if (x.rank() == 5) return convolve_volume(x, conv);
  if (conv.weight.is_constant() && conv.bias.is_constant())
    return emit(hir::Conv{weights_from(conv.weight, conv.bias), conv.window, conv.groups}, {x});
  Shape shape(x.rank() - 1, 1);
  shape[0] = -1;
  const Value y = conv.weight.is_constant()
                      ? emit(hir::Conv{weights_from(conv.weight, {}), conv.window, conv.groups}, {x})
                      : multiply_windows(x, conv);
  return conv.bias.defined() ? y + reshape(conv.bias, shape) : y;
}

/// The taps of a transposed convolution that reach the outputs `phase`, `phase + stride`... along one axis, as an
/// ordinary convolution with a stride of 1. No tap may reach them.
std::optional<Convolution> narrow_to_phase(Convolution conv, int64_t axis, int64_t phase, int64_t inputs,
                                           int64_t outputs) {
  hir::Window& window = conv.window;
  const int64_t stride = std::exchange(window.stride[axis], 1);
  const int64_t dilation = window.dilation[axis];
  const int64_t offset = phase + window.pad_before[axis];
  // Input i and tap k meet in output i * stride + k * dilation - padding.
  Shape taps;
  for (int64_t tap = conv.weight.size(axis + 2); tap-- > 0;) {
    if ((tap * dilation - offset) % stride == 0) taps.push_back(tap);
  }
  if (taps.empty()) return std::nullopt;
  Values columns;
  for (const int64_t tap : taps) columns.push_back(slice(conv.weight, axis + 2, tap, 1));
  conv.weight = concat(columns, axis + 2);
  window.dilation[axis] = dilation / std::gcd(stride, dilation);
  window.pad_before[axis] = (taps.front() * dilation - offset) / stride;
  window.pad_after[axis] = outputs - inputs - window.pad_before[axis] + (std::ssize(taps) - 1) * window.dilation[axis];
  return conv;
}

bool same_window(const std::optional<Convolution>& a, const std::optional<Convolution>& b) {
  return a && b && a->weight.shape() == b->weight.shape() && a->window.pad_before == b->window.pad_before;
}

Value convolve_transposed(const Value& x, Convolution conv, const Shape& result) {
  const int64_t axes = x.rank() - 2;
  const int64_t channels = result[1];
  const Shape strides = conv.window.stride;
  const Value grouped =
      transpose(reshape(conv.weight, conv.weight.example.unflatten(0, {conv.groups, -1}).sizes().vec()), 1, 2);
  conv.weight = reshape(grouped, grouped.example.flatten(0, 1).sizes().vec());
  if (!conv.bias.defined()) conv.bias = at::zeros({channels});

  Shape phase_shape = {x.size(0), channels};
  std::vector<std::optional<Convolution>> phases = {conv};
  for (int64_t axis = 0; axis < axes; ++axis) {
    phase_shape.push_back((result[axis + 2] + strides[axis] - 1) / strides[axis]);
    for (const std::optional<Convolution>& outer : std::exchange(phases, {})) {
      for (int64_t phase = 0; phase < strides[axis]; ++phase) {
        phases.push_back(outer ? narrow_to_phase(*outer, axis, phase, x.size(axis + 2), phase_shape.back())
                               : std::nullopt);
      }
    }
  }
  Values parts;
  for (auto first = phases.begin(); first != phases.end();) {
    if (!*first++) {
      Shape shape(x.rank() - 1, 1);
      shape[0] = channels;
      parts.push_back(expand(reshape(conv.bias, shape), phase_shape));
      continue;
    }
    Convolution packed = *first[-1];
    for (; conv.groups == 1 && first != phases.end() && same_window(first[-1], *first); ++first) {
      packed.weight = concat({packed.weight, (*first)->weight}, 0);
      packed.bias = concat({packed.bias, conv.bias}, 0);
    }
    parts.push_back(convolve(x, packed));
  }
  if (phases.size() == 1) return parts[0];

  // [batch][phases...][channels][positions...] to [batch][channels][position][phase]...
  Shape unpacked = phase_shape;
  unpacked.insert(unpacked.begin() + 1, strides.begin(), strides.end());
  Shape order = {0, axes + 1};
  Shape whole = phase_shape;
  for (int64_t axis = 0; axis < axes; ++axis) {
    order.insert(order.end(), {axes + 2 + axis, axis + 1});
    whole[axis + 2] *= strides[axis];
  }
  Value y = reshape(permute(reshape(concat(parts, 1), unpacked), order), whole);
  for (int64_t axis = 2; axis < y.rank(); ++axis) y = slice(y, axis, 0, result[axis]);
  return y;
}

Value convolution(Call& call) {
  const Value weight = call.value("weight");
  const int64_t axes = weight.rank() - 2;
  const Shape kernel = weight.example.sizes().slice(2).vec();
  const Shape padding = call.per_axis("padding", axes, 0);
  hir::Window window{call.per_axis("stride", axes, 1), call.per_axis("dilation", axes, 1), padding, padding};
  for (int64_t i = 0; i < axes && call.text("padding") == "same"; ++i) {
    const int64_t total = (kernel[i] - 1) * window.dilation[i];
    window.pad_before[i] = total / 2;
    window.pad_after[i] = total - total / 2;
  }
  const bool is_transposed = call.flag("transposed") || call.name().starts_with("conv_transpose");
  const Value x = call[0].rank() == weight.rank() ? call[0] : unsqueeze(call[0], 0);
  Shape result = call.shape();
  result.insert(result.begin(), x.rank() - result.size(), 1);
  call.describe(fmt::format("Conv{}{}d", is_transposed ? "Transpose" : "", axes), {{"in_channels", x.size(1)},
                                                                                   {"out_channels", result[1]},
                                                                                   {"kernel_size", kernel},
                                                                                   {"stride", window.stride},
                                                                                   {"padding", window.pad_before},
                                                                                   {"groups", call.integer("groups")},
                                                                                   {"bias", call.has("bias")}});
  const Convolution conv{weight, call.value("bias"), window, call.integer("groups")};
  return reshape(is_transposed ? convolve_transposed(x, conv, result) : convolve(x, conv), call.shape());
}

}  // namespace

Rules convolution_rules() {
  return {
      {"conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution _convolution "
       "_convolution_mode",
       convolution}};
}

}  // namespace itc::frontend
