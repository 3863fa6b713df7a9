#include "export/onnx/idioms.hpp"

#include <ATen/ATen.h>

namespace itc::onnx_export {

Id fill_rows(Builder& builder, Id x, const Shape& shape, Id filler) {
  const Id spare_rows = builder.add("Expand", {filler, builder.list(shape)});
  const Id longer = builder.add("Concat", {x, spare_rows}, {{"axis", 0}});
  // The reshape changes nothing, but tells shape inference the size.
  return builder.reshape(builder.slice(longer, 0, 0, shape[0]), shape);
}

Id count_rows(Builder& builder, Id x) { return builder.slice(builder.add("Shape", {x}), 0, 0, 1); }

Id gather_windows(Builder& builder, Id x, int64_t axis, const at::Tensor& first, int64_t taps, int64_t dilation) {
  const Id starts = builder.constant(first.to(at::kInt).unsqueeze(1));
  const Id positions = builder.add("Add", {starts, builder.constant(at::arange(taps, at::kInt) * dilation)});
  return builder.add("Gather", {x, positions}, {{"axis", axis}});
}

}  // namespace itc::onnx_export
