#include "export/onnx/real/site.hpp"

#include <ATen/ATen.h>

#include "export/onnx/real/formula.hpp"

namespace itc::onnx_export {

Values::Values(Builder& builder, Dialect& dialect, const hir::Graph& graph, BatchAxes batch_axes)
    : builder(builder),
      dialect(dialect),
      graph(graph),
      batch_axes(std::move(batch_axes)),
      written_(graph.values.size(), kOmitted) {}

Id Values::read(hir::ValueId id, Rounding rounding) {
  if (rounding == Rounding::None && graph[id].is_constant()) return builder.constant(graph[id].constant);
  if (written_[id] == kOmitted) {
    const at::Tensor& constant = graph[id].constant;
    written_[id] = quantizer(id) ? dialect.constant(constant, *quantizer(id)) : builder.constant(constant);
  }
  return written_[id];
}

Id Values::read_per_sample(hir::ValueId id, const std::optional<BatchAxis>& at, Rounding rounding) {
  if (!at || !graph[id].is_constant()) return read(id, rounding);
  Shape shape = graph[id].shape;
  const int64_t before = at->count_before(shape);
  const Id first_input = builder.model().graph.inputs.front().value;
  const Id samples = builder.slice(builder.add("Shape", {first_input}), 0, 0, 1);
  const Id repeats = builder.add("Concat", {samples, builder.list({1})}, {{"axis", 0}});
  const Id repeated = builder.add("Expand", {builder.reshape(read(id, rounding), {before, 1, -1}), repeats});
  shape[at->axis] = -1;
  const Id joined = builder.reshape(repeated, shape);
  return rounding == Rounding::None ? joined : carry_as(id, joined);
}

const Quantizer* Values::quantizer(hir::ValueId id) const {
  return graph[id].type == at::kFloat && graph[id].quantizer ? &*graph[id].quantizer : nullptr;
}

Id Values::round_as(hir::ValueId id, Id x, const hir::Clamp& clamp) {
  if (quantizer(id)) return dialect.round(x, *quantizer(id), clamp);
  if (clamp == hir::Clamp{}) return x;
  return write_formula(builder, {{.function = hir::Function::Clamp, .p = clamp.low, .q = clamp.high}}, x,
                       graph[id].type);
}

Id Values::carry_as(hir::ValueId id, Id x) { return quantizer(id) ? dialect.carry(x, *quantizer(id)) : x; }

Shape Values::target_shape(hir::ValueId id) const {
  Shape shape = graph[id].shape;
  if (batch_axes[id]) shape[batch_axes[id]->axis] = -1;
  return shape;
}

Id Site::read_broadcast(size_t position, Rounding rounding) const {
  if (!batch_axis()) return values.read(node.inputs[position], rounding);
  const int64_t axis = batch_axis()->axis + input(position).rank() - output().rank();
  if (axis < 0 || input(position).shape[axis] == 1) return values.read(node.inputs[position], rounding);
  return values.read_per_sample(node.inputs[position], BatchAxis{axis, batch_axis()->outer}, rounding);
}

void Site::finish(Id y, size_t position) const {
  const hir::ValueId id = node.outputs[position];
  values.define(id, values.round_as(id, y, position == 0 ? node.clamp : hir::Clamp{}));
}

void Site::finish_moved(Id y) const {
  const hir::ValueId id = node.outputs[0];
  if (node.clamp == hir::Clamp{} && input(0).quantizer == output().quantizer) {
    return values.define(id, values.carry_as(id, y));
  }
  if (!values.quantizer(id) || !values.quantizer(node.inputs[0])) return finish(y);
  values.define(id, values.dialect.round_again(y, *values.quantizer(id), node.clamp));
}

}  // namespace itc::onnx_export
