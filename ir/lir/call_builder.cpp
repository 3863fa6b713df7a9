#include "ir/lir/call_builder.hpp"

#include <algorithm>

namespace itc::lir {

Walk::Walk(const Shape& full_shape, std::vector<View> full_views, int kept) : views(full_views.size()) {
  for (size_t axis = 0; axis < full_shape.size(); ++axis) {
    const int64_t size = full_shape[axis];
    const bool is_kept = axis + kept >= full_shape.size();
    if (size == 1 && !is_kept) continue;
    bool merges = !shape.empty() && !is_kept;
    for (size_t v = 0; merges && v < views.size(); ++v) {
      merges = views[v].strides.back() == full_views[v].strides[axis] * size;
    }
    if (merges) {
      shape.back() *= size;
    } else {
      shape.push_back(size);
    }
    for (size_t v = 0; v < views.size(); ++v) {
      if (merges) views[v].strides.pop_back();
      views[v].strides.push_back(full_views[v].strides[axis]);
    }
  }
  const size_t missing = shape.size() < 2 ? 2 - shape.size() : 0;
  shape.insert(shape.begin(), missing, 1);
  for (size_t v = 0; v < views.size(); ++v) {
    views[v].offset = full_views[v].offset;
    views[v].strides.insert(views[v].strides.begin(), missing, 0);
  }
}

KernelCall::Argument Walk::axes() const {
  if (shape.size() == 2) return KernelCall::Null{};
  Shape values(shape.begin(), shape.end() - 2);
  for (const View& view : views) values.insert(values.end(), view.strides.begin(), view.strides.end() - 2);
  return make_array("axes", values, 4);
}

KernelCall::Array make_wide_array(std::string name, std::span<const int64_t> values) {
  const bool fits = std::ranges::all_of(values, [](int64_t value) { return std::in_range<int32_t>(value); });
  return make_array(std::move(name), values, fits ? 4 : 8);
}

void FieldRecorder::set(const std::string& name, itc_input& member, const Tensor& tensor) {
  set(name + ".size", member.size, element_size(tensor));
  set(name + ".zero_point", member.zero_point, tensor.quantizer.zero_point);
}

void FieldRecorder::set(const std::string& name, itc_output& member, const Tensor& tensor) {
  set(name + ".size", member.size, element_size(tensor));
  set(name + ".zero_point", member.zero_point, tensor.quantizer.zero_point);
  set(name + ".min", member.min, tensor.quantizer.min);
  set(name + ".max", member.max, tensor.quantizer.max);
}

void FieldRecorder::set(const std::string& name, itc_window& member, const Window& window) {
  set(name + ".input", member.input, window.input);
  set(name + ".output", member.output, window.output);
  set(name + ".kernel", member.kernel, window.kernel);
  set(name + ".stride", member.stride, window.stride);
  set(name + ".dilation", member.dilation, window.dilation);
  set(name + ".pad_before", member.pad_before, window.pad_before);
}

void FieldRecorder::set(const std::string& name, itc_axis& member, const Axis& axis) {
  set(name + ".outer", member.outer, axis.outer);
  set(name + ".length", member.length, axis.length);
  set(name + ".inner", member.inner, axis.inner);
}

void FieldRecorder::set(const std::string& name, itc_walk& member, const Shape& shape) {
  const size_t rank = shape.size() - 2;
  set(name + ".rank", member.rank, rank);
  set(name + ".planes", member.planes, element_count(std::span(shape).first(rank)));
  set(name + ".rows", member.rows, shape[rank]);
  set(name + ".columns", member.columns, shape[rank + 1]);
}

void FieldRecorder::set(const std::string& name, itc_view& member, const Tensor& tensor, const View& view) {
  set(name + ".size", member.size, element_size(tensor));
  set(name + ".zero_point", member.zero_point, tensor.quantizer.zero_point);
  set(name + ".offset", member.offset, view.offset);
  set(name + ".row_stride", member.row_stride, view.strides[view.strides.size() - 2]);
  set(name + ".column_stride", member.column_stride, view.strides.back());
}

std::vector<int64_t> bias_for_zero_point(const Conv& conv, const Tensor& x, const Tensor& w, int64_t zero_point) {
  std::vector<int64_t> bias = conv.bias;
  const std::vector<RowSum> sums = row_sums(w, conv.out_channels);
  for (size_t c = 0; c < bias.size(); ++c) bias[c] += (zero_point - x.quantizer.zero_point) * sums[c].total();
  return bias;
}

}  // namespace itc::lir
