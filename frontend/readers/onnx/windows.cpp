// Convolution, pooling and resizing.

#include <ATen/ATen.h>

#include "frontend/files/limits.hpp"
#include "frontend/readers/onnx/operation.hpp"

namespace itc::frontend::onnx_import {
namespace {

using Op = const Operation&;

struct Window {
  Shape kernel;
  Shape stride;
  Shape dilation;
  Shape before;
  Shape after;

  [[nodiscard]] size_t axes() const { return kernel.size(); }
  [[nodiscard]] int64_t span(size_t i) const { return (kernel[i] - 1) * dilation[i] + 1; }
  void share_padding(size_t i, int64_t total, bool more_after) {
    before[i] = more_after ? total >> 1 : total - (total >> 1);
    after[i] = total - before[i];
  }
};

Shape list_of(Op op, const char* name, size_t count, int64_t least) {
  const Shape list = op.has(name) ? op.integers(name) : Shape(count, least);
  const auto is_sane = [&](int64_t value) { return value >= least && value <= kMaxElements; };
  op.valid_if(list.size() == count && std::ranges::all_of(list, is_sane), name);
  return list;
}

Window window_of(Op op, const Shape& kernel) {
  const size_t axes = kernel.size();
  op.valid_if(axes >= 1 && axes + 2 == op[0].dim(), "kernel_shape");
  op.supported_if(axes <= 3, "more than three axes");
  const Shape pads = list_of(op, "pads", 2 * axes, 0);
  Window window{kernel,
                list_of(op, "strides", axes, 1),
                list_of(op, "dilations", axes, 1),
                {pads.begin(), pads.begin() + axes},
                {pads.begin() + axes, pads.end()}};
  const std::string rule = op.text("auto_pad", "NOTSET");
  for (size_t i = 0; i < axes && rule.starts_with("SAME"); ++i) {
    const int64_t size = op[0].size(i + 2);
    const int64_t reach = (size - 1) / window.stride[i] * window.stride[i] + window.span(i);
    window.share_padding(i, std::max<int64_t>(reach - size, 0), rule == "SAME_UPPER");
  }
  return window;
}

Shape kernel_of_weights(Op op) {
  op.valid_if(op[1].dim() > 2, "weight");
  return op[1].sizes().slice(2).vec();
}

at::Tensor convolution(Op op) {
  const Window window = window_of(op, kernel_of_weights(op));
  const Shape zeros(window.axes());
  const bool is_even = window.before == window.after;
  return at::convolution(is_even ? op[0] : at::constant_pad_nd(op[0], pads_for_aten(window.before, window.after)),
                         op[1], op.optional(2), window.stride, is_even ? window.before : zeros, window.dilation, false,
                         zeros, op.integer("group", 1));
}

at::Tensor transposed_convolution(Op op) {
  Window window = window_of(op, kernel_of_weights(op));
  const size_t axes = window.axes();
  const Shape extra = list_of(op, "output_padding", axes, 0);
  const Shape asked = op.integers("output_shape");
  op.valid_if(asked.empty() || asked.size() >= axes, "output_shape");
  const std::string rule = op.text("auto_pad", "NOTSET");
  for (size_t i = 0; i < axes && (!asked.empty() || rule.starts_with("SAME")); ++i) {
    const int64_t size = op[0].size(i + 2);
    const int64_t wanted = asked.empty() ? size * window.stride[i] : asked[asked.size() - axes + i];
    const int64_t total = (size - 1) * window.stride[i] + extra[i] + window.span(i) - checked_count({&wanted, 1});
    window.share_padding(i, total, rule == "SAME_UPPER");
  }
  const auto convolve = [&](const at::Tensor& bias, const Shape& padding, const Shape& output_padding) {
    return at::convolution(op[0], op[1], bias, window.stride, padding, window.dilation, true, output_padding,
                           op.integer("group", 1));
  };
  Shape front(axes);
  Shape back(axes);
  Shape surplus(axes);
  bool fits_aten = true;
  for (size_t i = 0; i < axes; ++i) {
    front[i] = -window.before[i];
    back[i] = extra[i] - window.after[i];
    surplus[i] = back[i] - front[i];
    fits_aten &= front[i] <= 0 && surplus[i] >= 0 && surplus[i] < window.stride[i];
  }
  if (fits_aten) return convolve(op.optional(2), window.before, surplus);
  const at::Tensor y = at::constant_pad_nd(convolve({}, Shape(axes), Shape(axes)), pads_for_aten(front, back));
  return op.has(2) ? y + along(op[2], 1, y) : y;
}

/// A pool's window, and how ATen's even padding can give it.
struct Pooling {
  explicit Pooling(Op op) : window(window_of(op, list_of(op, "kernel_shape", op.integers("kernel_shape").size(), 1))) {
    const bool rounds_up = op.flag("ceil_mode") && op.text("auto_pad", "NOTSET") == "NOTSET";
    for (size_t i = 0; i < window.axes(); ++i) sizes.push_back(count(op[0], i, window.after[i], rounds_up));
    for (const bool up : {true, false}) {
      bool fits = true;
      for (size_t i = 0; i < window.axes(); ++i) {
        fits &= 2 * window.before[i] <= window.kernel[i] && count(op[0], i, window.before[i], up) == sizes[i];
      }
      if (fits) ceil_mode = up;
    }
  }

  [[nodiscard]] int64_t count(const at::Tensor& x, size_t i, int64_t after, bool rounds_up) const {
    const int64_t start = x.size(i + 2) + window.before[i];
    const int64_t room = start + after - window.span(i) + (rounds_up ? window.stride[i] - 1 : 0);
    const int64_t windows = room < 0 ? 0 : room / window.stride[i] + 1;
    return rounds_up && (windows - 1) * window.stride[i] >= start ? windows - 1 : windows;
  }

  /// The padding, with as much at the end as the last window reaches.
  [[nodiscard]] Shape pads(const at::Tensor& x) const {
    Shape after;
    for (size_t i = 0; i < window.axes(); ++i) {
      const int64_t reach = (sizes[i] - 1) * window.stride[i] + window.span(i);
      after.push_back(std::max<int64_t>(reach - window.before[i] - x.size(i + 2), 0));
    }
    return pads_for_aten(window.before, after);
  }

  Window window;
  Shape sizes;
  std::optional<bool> ceil_mode;  ///< If there is one with which padding both ends by `before` gives these sizes.
};

bool is_dense(const Window& window) { return window.dilation == Shape(window.axes(), 1); }

at::Tensor max_pool(Op op) {
  const Pooling pooling(op);
  const Window& window = pooling.window;
  const auto pool = std::array{at::max_pool1d, at::max_pool2d, at::max_pool3d}[window.axes() - 1];
  if (pooling.ceil_mode) {
    return pool(op[0], window.kernel, window.stride, window.before, window.dilation, *pooling.ceil_mode);
  }
  // Repeating the edge changes no maximum of a window without gaps.
  const at::Tensor padded = is_dense(window) ? at::pad(op[0], pooling.pads(op[0]), "replicate")
                                             : at::constant_pad_nd(op[0], pooling.pads(op[0]), -INFINITY);
  return pool(padded, window.kernel, window.stride, Shape(window.axes()), window.dilation, false);
}

at::Tensor average(const at::Tensor& x, const Window& window, const Shape& padding, bool ceil_mode,
                   bool counts_padding) {
  if (window.axes() == 1) return at::avg_pool1d(x, window.kernel, window.stride, padding, ceil_mode, counts_padding);
  const auto pool = window.axes() == 2 ? at::avg_pool2d : at::avg_pool3d;
  return pool(x, window.kernel, window.stride, padding, ceil_mode, counts_padding, std::nullopt);
}

/// The mean of each window, with zeros wherever it leaves x.
at::Tensor padded_average(const at::Tensor& x, const Pooling& pooling) {
  const Window& window = pooling.window;
  at::Tensor y = at::constant_pad_nd(x, pooling.pads(x));
  if (is_dense(window)) return average(y, window, Shape(window.axes()), false, true);
  for (size_t i = 0; i < window.axes(); ++i) {
    y = y.unfold(i + 2, window.span(i), window.stride[i]).slice(-1, 0, {}, window.dilation[i]).mean(-1);
  }
  return y;
}

at::Tensor average_pool(Op op) {
  const Pooling pooling(op);
  const Window& window = pooling.window;
  const bool counts_padding = op.flag("count_include_pad");
  if (pooling.ceil_mode && is_dense(window) && (!counts_padding || window.before == window.after)) {
    return average(op[0], window, window.before, *pooling.ceil_mode, counts_padding);
  }
  at::Tensor counted = at::ones(op[0].sizes()).narrow(0, 0, 1).narrow(1, 0, 1);
  Pooling counting = pooling;
  if (counts_padding) {
    counted = at::constant_pad_nd(counted, pads_for_aten(window.before, window.after), 1);
    counting.window.before = Shape(window.axes());
  }
  return padded_average(op[0], pooling) / padded_average(counted, counting);
}

at::Tensor power_pool(Op op) {
  const Pooling pooling(op);
  const double order = op.integer("p", 2);
  return (padded_average(op[0].abs().pow(order), pooling) * checked_count(pooling.window.kernel)).pow(1 / order);
}

at::Tensor global_pool(Op op) {
  const at::Tensor& x = op[0];
  op.valid_if(x.dim() > 2, "input");
  Shape axes(x.dim() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  if (op.node.op == "GlobalLpPool") return x.norm(op.integer("p", 2), axes, true);
  if (op.node.op == "GlobalMaxPool") return x.amax(axes, true);
  return x.dim() == 4 ? at::adaptive_avg_pool2d(x, {1, 1}) : x.mean(axes, true);
}

/// For each output along an axis, where it lies among the inputs.
at::Tensor source_positions(Op op, const std::string& rule, int64_t inputs, int64_t outputs, double scale) {
  at::Tensor steps = at::arange(outputs).to(at::kFloat);
  if (rule == "asymmetric") return steps / scale;
  if (rule == "tf_half_pixel_for_nn") return (steps + 0.5) / scale;
  if (outputs == 1 && (rule == "align_corners" || rule == "pytorch_half_pixel")) return steps;
  if (rule == "align_corners") return steps * (inputs - 1) / (outputs - 1);
  op.supported_if(rule.find("half_pixel") != std::string::npos, rule);
  const double shift = rule == "half_pixel_symmetric" ? (inputs - outputs / scale) / 2 : 0;
  return (steps + 0.5) / scale - 0.5 + shift;
}

at::Tensor nearest(Op op, const at::Tensor& positions, double scale) {
  const std::string rule = op.text("nearest_mode", op.opset >= 11 ? "round_prefer_floor"
                                                   : scale < 1    ? "ceil"
                                                                  : "floor");
  if (rule == "floor") return positions.floor();
  if (rule == "ceil") return positions.ceil();
  return rule == "round_prefer_ceil" ? (positions + 0.5).floor() : (positions - 0.5).ceil();
}

/// The weighted sum of the two or four inputs around each position.
at::Tensor interpolate(Op op, const at::Tensor& x, int64_t axis, const at::Tensor& positions, bool is_cubic) {
  const int64_t size = x.size(axis);
  const at::Tensor taps = positions.floor() + (is_cubic ? at::arange(-1, 3) : at::arange(2)).unsqueeze(1);
  const at::Tensor gap = (taps - positions).abs();
  const double a = op.real("cubic_coeff_a", -0.75);
  at::Tensor weights =
      is_cubic ? at::where(gap <= 1, ((a + 2) * gap - (a + 3)) * gap * gap + 1, a * (((gap - 5) * gap + 8) * gap - 4))
               : 1 - gap;
  if (op.flag("exclude_outside")) {
    weights = weights * (taps.ge(0) & taps.lt(size));
    weights = weights / weights.sum(0);
  }
  at::Tensor sum;
  for (int64_t tap = 0; tap < taps.size(0); ++tap) {
    const at::Tensor term =
        x.index_select(axis, taps[tap].clamp(0, size - 1).to(at::kLong)) * along(weights[tap], axis, x);
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

struct Resizing {
  Shape sizes;
  std::vector<double> scales;
};

Resizing resizing_of(Op op) {
  Resizing result{op[0].sizes().vec(), std::vector<double>(op[0].dim(), 1)};
  Shape axes = op.integers("axes");
  for (int64_t axis = 0; !op.has("axes") && axis < op[0].dim(); ++axis) axes.push_back(axis);
  for (int64_t& axis : axes) axis = c10::maybe_wrap_dim(axis, op[0].dim(), false);
  const Shape sizes = op.integers("", 3);
  std::vector<double> scales = op.reals("scales", op.opset < 11 ? 1 : 2);
  op.valid_if(!axes.empty() && (sizes.empty() ? scales.size() : sizes.size()) == axes.size(), "scales");
  scales.resize(axes.size());
  for (size_t i = 0; i < sizes.size(); ++i) scales[i] = static_cast<double>(sizes[i]) / op[0].size(axes[i]);
  const std::string policy = sizes.empty() ? "stretch" : op.text("keep_aspect_ratio_policy", "stretch");
  const auto [least, most] = std::ranges::minmax(scales);
  if (policy != "stretch") std::ranges::fill(scales, policy == "not_larger" ? least : most);
  for (size_t i = 0; i < axes.size(); ++i) {
    const double exact = op[0].size(axes[i]) * scales[i];
    op.valid_if(exact >= 0.5 && exact <= kMaxElements, "scales");
    result.sizes[axes[i]] = sizes.empty() ? static_cast<float>(exact) : std::round(exact);
    result.scales[axes[i]] = scales[i];
  }
  checked_count(result.sizes);
  return result;
}

at::Tensor resize(Op op) {
  op.supported_if(!op.flag("antialias"), "antialias");
  const auto [sizes, scales] = resizing_of(op);
  const std::string mode = op.text("mode", "nearest");
  const std::string rule = op.text("coordinate_transformation_mode", op.opset < 11 ? "asymmetric" : "half_pixel");
  at::Tensor x = op[0];
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    const int64_t size = x.size(axis);
    if (scales[axis] == 1) continue;
    const at::Tensor positions = source_positions(op, rule, size, sizes[axis], scales[axis]);
    const bool is_torch_rule = sizes[axis] > 1 && sizes[axis] != size &&
                               (rule == "align_corners" || rule == "half_pixel" || rule == "pytorch_half_pixel");
    if (mode == "nearest") {
      x = x.index_select(axis, nearest(op, positions, scales[axis]).clamp(0, size - 1).to(at::kLong));
    } else if (mode == "linear" && is_torch_rule && x.dim() == 4 && axis >= 2) {
      // This becomes one node, where the general way takes several.
      Shape plane = x.sizes().slice(2).vec();
      plane[axis - 2] = sizes[axis];
      x = at::upsample_bilinear2d(x, plane, rule == "align_corners", axis == 2 ? scales[2] : 1,
                                  axis == 3 ? scales[3] : 1);
    } else {
      x = interpolate(op, x, axis, positions, mode == "cubic");
    }
  }
  return x;
}

}  // namespace

Spellings window_spellings() {
  return {{"Conv", convolution},      {"ConvTranspose", transposed_convolution},
          {"MaxPool", max_pool},      {"AveragePool", average_pool},
          {"LpPool", power_pool},     {"GlobalAveragePool GlobalMaxPool GlobalLpPool", global_pool},
          {"Resize Upsample", resize}};
}

}  // namespace itc::frontend::onnx_import
