#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

constexpr int64_t kMaxMatrixElements = int64_t{1} << 26;

/// Resizes lines [channels][size] as the call resizes one axis. Every mode treats the axes apart, so this tells all.
at::Tensor resize_lines(const Call& call, const at::Tensor& lines, int64_t axis) {
  const int64_t axes = call[0].rank() - 2;
  // LibTorch's antialiasing is wrong for pictures that are one pixel wide.
  Shape sizes(axes, call.name().ends_with("_aa") ? 2 : 1);
  Shape shape(axes + 2, 1);
  sizes[axis] = call.results[0].size(axis + 2);
  shape[1] = lines.size(0);
  shape[axis + 2] = lines.size(1);
  Shape widened = sizes;
  widened[axis] = lines.size(1);
  widened.insert(widened.begin(), {1, lines.size(0)});
  std::vector<std::pair<std::string_view, c10::IValue>> changes = {
      {"self", lines.view(shape).expand(widened).contiguous()}, {"output_size", sizes}};
  constexpr std::array kScales = {"scales_d", "scales_h", "scales_w"};
  for (int64_t other = 0; other < axes; ++other) {
    if (other != axis) changes.emplace_back(kScales.at(3 - axes + other), c10::IValue());
  }
  return call.run_with(changes).movedim(axis + 2, 2).reshape({lines.size(0), sizes[axis], -1}).select(2, 0);
}

Value resize(Call& call) {
  call.describe("Upsample", {{"size", call.results[0].sizes().slice(2).vec()}});
  Value x = call[0];
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const int64_t size = x.size(axis);
    if (call.name().find("nearest") != std::string::npos) {
      x = pick(x, axis, resize_lines(call, at::arange(size, at::kFloat).unsqueeze(0), axis - 2)[0]);
    } else {
      check_resample_size(std::max(size, call.results[0].size(axis)), size);
      x = resample(x, axis, resize_lines(call, at::eye(size), axis - 2).t());
    }
  }
  return x;
}

Value pad(Call& call) {
  const Shape amounts = call.integers(call.has("pad") ? "pad" : "padding");
  const std::string mode = call.has("mode")                    ? call.text("mode")
                           : call.name().starts_with("refl")   ? "reflect"
                           : call.name().starts_with("repl")   ? "replicate"
                           : call.name().ends_with("circular") ? "circular"
                                                               : "constant";
  call.describe("Pad", {{"pad", amounts}, {"mode", mode}});
  Value x = call[0];
  hir::Pad op{Shape(x.rank()), Shape(x.rank()), call.real("value")};
  for (int64_t i = 0; i < std::ssize(amounts) / 2; ++i) {
    const int64_t axis = x.rank() - 1 - i;
    const int64_t before = amounts[2 * i];
    const int64_t after = amounts[2 * i + 1];
    if (mode != "constant") {
      x = pick(x, axis,
               at::pad(at::arange(x.size(axis), at::kDouble).view({1, 1, -1}), {before, after}, mode).flatten());
      continue;
    }
    op.before[axis] = std::max<int64_t>(before, 0);
    op.after[axis] = std::max<int64_t>(after, 0);
    x = slice(x, axis, op.before[axis] - before,
              x.size(axis) + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0));
  }
  return x.shape() == call.shape() ? x : emit(op, {x});
}

}  // namespace

void check_resample_size(int64_t outputs, int64_t inputs) {
  supported_if(outputs <= kMaxMatrixElements / inputs,
               "its axis is too long: the sizes before and after may multiply to 2^26");
}

Value resample(const Value& x, int64_t axis, const at::Tensor& matrix) {
  if (matrix.size(0) == matrix.size(1) && matrix.equal(at::eye(matrix.size(0)))) return x;
  return emit(hir::Resample{x.axis(axis), matrix.contiguous()}, {x});
}

Rules resize_rules() {
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d "
       "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d "
       "_upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       resize, [](const Call& call) { return call.has("self"); }},
      {"pad constant_pad_nd _pad_circular reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
       "replication_pad2d replication_pad3d",
       pad}};
}

}  // namespace itc::frontend
