#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

using Kind = hir::Pool::Kind;

/// The digit in a name such as max_pool2d.
int64_t pooled_axes(const Call& call) { return call.name()[call.name().find_first_of("123")] - '0'; }

Shape last_sizes(const at::Tensor& x, int64_t axes) { return x.sizes().slice(x.dim() - axes).vec(); }

hir::Pool part_of(const hir::Pool& op, int64_t first, int64_t count) {
  const auto part = [&](const Shape& sizes) { return Shape(sizes.begin() + first, sizes.begin() + first + count); };
  const hir::Window& window = op.window;
  return {op.kind,
          part(op.kernel),
          {part(window.stride), part(window.dilation), part(window.pad_before), part(window.pad_after)}};
}

/// Takes inputs without a batch axis too, and three axes as two and then one.
Value pool(const Call& call, const hir::Pool& op) {
  const Value x = cast(call[0], at::kFloat);
  const int64_t axes = std::ssize(op.kernel);
  if (axes < 3) return reshape(emit(op, {x.rank() == axes + 2 ? x : unsqueeze(x, 0)}), call.shape());
  hir::Pool plane = part_of(op, 1, 2);
  plane.divisor = op.kind == Kind::Average ? element_count(plane.kernel) : 1;
  const Value planes = emit(plane, {reshape(x, {1, -1, x.size(-2), x.size(-1)})});
  const hir::Window& window = op.window;
  const hir::Pool depth{
      op.kind,
      {op.kernel[0], 1},
      {{window.stride[0], 1}, {window.dilation[0], 1}, {window.pad_before[0], 0}, {window.pad_after[0], 0}},
      op.divisor / plane.divisor};
  return reshape(emit(depth, {reshape(planes, {1, -1, x.size(-3), planes.size(2) * planes.size(3)})}), call.shape());
}

/// The call's windows, padded at the end as far as ceil_mode makes them reach.
hir::Pool sliding_windows(Call& call, Kind kind) {
  const int64_t axes = pooled_axes(call);
  const Shape kernel = call.per_axis("kernel_size", axes, 1);
  const Shape stride = call.integers("stride").empty() ? kernel : call.per_axis("stride", axes, 1);
  const Shape padding = call.per_axis("padding", axes, 0);
  call.describe(fmt::format("{}Pool{}d", kind == Kind::Max ? "Max" : "Avg", axes),
                {{"kernel_size", kernel}, {"stride", stride}, {"padding", padding}});
  hir::Pool op{kind, kernel, {stride, call.per_axis("dilation", axes, 1), padding, padding}};
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t reach =
        (call.results[0].size(i - axes) - 1) * stride[i] + (kernel[i] - 1) * op.window.dilation[i] + 1;
    op.window.pad_after[i] = std::max(padding[i], reach - padding[i] - call[0].size(i - axes));
  }
  return op;
}

/// The matrix that sums the inputs from `first` up to `end` for each output.
at::Tensor window_matrix(const at::Tensor& first, const at::Tensor& end, int64_t inputs) {
  check_resample_size(first.numel(), inputs);
  const at::Tensor positions = at::arange(inputs);
  return (positions.ge(first.unsqueeze(1)) & positions.lt(end.unsqueeze(1))).to(at::kFloat);
}

Value average_pool(Call& call) {
  hir::Pool op = sliding_windows(call, Kind::Average);
  const int64_t axes = std::ssize(op.kernel);
  op.divisor = call.real("divisor_override", 1);
  if (call.has("divisor_override")) return pool(call, op);
  std::vector<at::Tensor> starts;
  std::vector<at::Tensor> counts;
  bool is_even = true;
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t margin = call.flag("count_include_pad") ? op.window.pad_before[i] : 0;
    const at::Tensor& first =
        starts.emplace_back(at::arange(call.results[0].size(i - axes)) * op.window.stride[i] - op.window.pad_before[i]);
    const at::Tensor& count = counts.emplace_back((first + op.kernel[i]).clamp_max(call[0].size(i - axes) + margin) -
                                                  first.clamp_min(-margin));
    is_even &= count.eq(count[0]).all().item<bool>();
    op.divisor *= count[0].item<double>();
  }
  if (is_even) return pool(call, op);
  Value x = call[0];
  for (int64_t i = 0; i < axes; ++i) {
    x = resample(x, i - axes,
                 window_matrix(starts[i], starts[i] + op.kernel[i], x.size(i - axes)) / counts[i].unsqueeze(1));
  }
  return x;
}

Value adaptive_pool(Call& call) {
  const Kind kind = call.name().find("max") == std::string::npos ? Kind::Average : Kind::Max;
  const int64_t axes = pooled_axes(call);
  const Shape inputs = last_sizes(call[0].example, axes);
  const Shape outputs = last_sizes(call.results[0], axes);
  call.describe(fmt::format("Adaptive{}Pool{}d", kind == Kind::Max ? "Max" : "Avg", axes), {{"output_size", outputs}});
  if (std::ranges::equal(inputs, outputs, [](int64_t in, int64_t out) { return in % out == 0; })) {
    Shape kernel;
    std::ranges::transform(inputs, outputs, std::back_inserter(kernel), std::divides());
    const double divisor = kind == Kind::Max ? 1 : element_count(kernel);
    return pool(call, {kind, kernel, {kernel, Shape(axes, 1), Shape(axes, 0), Shape(axes, 0)}, divisor});
  }
  Value x = call[0];
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t axis = x.axis(i - axes);
    const at::Tensor first = at::floor_divide(at::arange(outputs[i]) * inputs[i], outputs[i]);
    const at::Tensor end = at::floor_divide(at::arange(1, outputs[i] + 1) * inputs[i] + (outputs[i] - 1), outputs[i]);
    if (kind == Kind::Average) {
      x = resample(x, axis, window_matrix(first, end, inputs[i]) / (end - first).unsqueeze(1));
    } else if (inputs[i] != outputs[i]) {
      // A short window repeats its last element.
      const at::Tensor windows =
          at::minimum(first.unsqueeze(1) + at::arange((end - first).max().item<int64_t>()), end.unsqueeze(1) - 1);
      x = squeeze(reduce(pick(x, axis, windows), hir::Reduce::Kind::Max, {axis + 1}), axis + 1);
    }
  }
  return x;
}

}  // namespace

Rules pooling_rules() {
  return {{"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
           [](Call& call) { return pool(call, sliding_windows(call, Kind::Max)); }},
          {"avg_pool1d avg_pool2d avg_pool3d", average_pool},
          {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
           "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
           adaptive_pool}};
}

}  // namespace itc::frontend
