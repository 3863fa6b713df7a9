#include "export/onnx/integer/site.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <numeric>

#include "ir/error.hpp"
#include "ir/hir/integers.hpp"

namespace itc::onnx_export {
namespace {

struct StridedAxis {
  int64_t position;  ///< In the view.
  int64_t size;
  int64_t stride;
};

/// Replaces the last axis of x by the given ones, by looking up each position.
Term gather_view(const Term& x, std::span<const StridedAxis> axes, int64_t offset) {
  Term positions = x.scalar(offset);
  for (size_t k = 0; k < axes.size(); ++k) {
    Shape shape(axes.size() - k, 1);
    shape[0] = axes[k].size;
    const at::Tensor steps = at::arange(axes[k].size, at::kLong) * axes[k].stride;
    positions = Term::constant(*x.builder, steps.reshape(shape)) + positions;
  }
  return x.gathered(std::ssize(x.shape) - 1, positions);
}

/// The same for axes in order of falling stride. As far as they nest, slices and reshapes do it.
Term split_last_axis(const Term& x, std::span<const StridedAxis> axes, int64_t offset) {
  const int64_t last = std::ssize(x.shape) - 1;
  const StridedAxis& outer = axes.front();
  if (axes.size() == 1) return x.sliced(last, offset, outer.size, outer.stride);
  int64_t inner_extent = 1;
  for (const StridedAxis& axis : axes.subspan(1)) inner_extent += (axis.size - 1) * axis.stride;
  const int64_t start = std::min(offset, x.shape[last] - outer.size * outer.stride);
  if (start < 0 || offset - start + inner_extent > outer.stride) return gather_view(x, axes, offset);
  Shape shape = x.shape;
  shape[last] = outer.size;
  shape.push_back(outer.stride);
  return split_last_axis(x.sliced(last, start, outer.size * outer.stride).reshaped(shape), axes.subspan(1),
                         offset - start);
}

}  // namespace

at::Tensor IntegerSite::elements(size_t position) const { return hir::elements_of(input(position)); }

Term IntegerSite::read(size_t position, const Shape& shape) const {
  if (input(position).is_constant()) return Term::constant(builder, elements(position).reshape(shape));
  return terms[node.inputs[position]].reshaped(shape);
}

Term IntegerSite::read(size_t position, const Shape& shape, const lir::View& view) const {
  std::vector<StridedAxis> axes;
  Shape kept(shape.size(), 1);
  for (int64_t k = 0; k < std::ssize(shape); ++k) {
    if (shape[k] == 1 || view.strides[k] == 0) continue;
    axes.push_back({k, shape[k], view.strides[k]});
    kept[k] = shape[k];
  }
  const int64_t count = input(position).count();
  if (axes.empty()) return read(position, Shape{count}).sliced(0, view.offset, 1).reshaped(kept);
  const Shape dense = dense_strides(kept);
  const auto is_dense = [&](const StridedAxis& axis) { return axis.stride == dense[axis.position]; };
  if (element_count(kept) == count && std::ranges::all_of(axes, is_dense)) return read(position, kept);

  std::ranges::stable_sort(axes, std::greater<>(), &StridedAxis::stride);
  Shape order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t k) { return axes[k].position; });
  return split_last_axis(read(position, Shape{count}), axes, view.offset).permuted(order).reshaped(kept);
}

Term IntegerSite::requantize(const Term& product, int shift) const {
  return shift_and_clamp(product, (int64_t{1} << shift) >> 1, shift, output_quantizer().zero_point, limits());
}

Term IntegerSite::shift_down(const Term& sum, int64_t offset, int shift) const {
  return shift_and_clamp(sum, offset, shift, 0, limits());
}

void IntegerSite::finish(const Term& y, size_t position) const {
  const lir::Tensor& tensor = program.tensors[node.outputs[position]];
  ensure(element_count(y.shape) == tensor.count(), "the integer ONNX of {} has the wrong size", lir::name_of(node.op));
  terms[node.outputs[position]] = y.assuming(Bounds::of(hir::scalar_type(tensor.type())));
}

}  // namespace itc::onnx_export
