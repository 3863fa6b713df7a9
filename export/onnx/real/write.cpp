#include "export/onnx/write.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "export/onnx/idioms.hpp"
#include "export/onnx/model_file.hpp"
#include "export/onnx/real/formula.hpp"
#include "export/onnx/real/layers.hpp"

namespace itc::onnx_export {
namespace {

/// Writes an operator that ONNX Runtime does not have for booleans on integers instead.
template <class Write>
Id via_integers(Builder& builder, Id x, at::ScalarType type, const Write& write_op) {
  return type == at::kBool ? builder.cast(write_op(builder.cast(x, at::kInt), at::kInt), type) : write_op(x, type);
}

void write(const hir::MatMul& /*op*/, const Site& site) {
  // The rows of b are not those of the result, where the samples may be.
  const bool in_rows = site.batch_axis() && site.batch_axis()->axis >= site.output().rank() - 2;
  Id a = site.read_broadcast(0);
  if (const Quantizer* left = site.values.quantizer(site.node.inputs[0]))
    a = site.values.dialect.before_product(a, *left);
  site.finish(site.builder.add("MatMul", {a, in_rows ? site.read(1) : site.read_broadcast(1)}));
}

void write(const hir::Affine& op, const Site& site) {
  Builder& builder = site.builder;
  const bool is_real = site.output().type == at::kFloat;
  const at::ScalarType type = is_real ? at::kFloat : at::kDouble;
  Shape shape(op.scale.numel() == 1 ? 0 : site.output().rank() - op.axis, 1);
  if (!shape.empty()) shape[0] = -1;
  const bool scales = op.scale.ne(1).any().item<bool>();
  const bool shifts = op.shift.any().item<bool>();
  if (!scales && !shifts) return site.finish_moved(site.read(0));
  Id y = is_real ? site.read(0) : builder.cast(site.read(0), type);
  if (scales) y = builder.add("Mul", {y, builder.constant(op.scale.reshape(shape).to(type), "gain")});
  if (shifts) y = builder.add("Add", {y, builder.constant(op.shift.reshape(shape).to(type), "shift")});
  site.finish(is_real ? y : builder.cast(builder.add("Round", {y}), site.output().type));
}

void write(const hir::Unary& op, const Site& site) {
  const hir::Step& step = op.formula.front();
  if (op.formula.size() > 1 || step.function != hir::Function::Clamp || site.node.clamp != hir::Clamp{}) {
    return site.finish(write_formula(site.builder, op.formula, site.read(0), site.output().type));
  }
  hir::Node copy = site.node;
  copy.clamp = {static_cast<float>(step.p), static_cast<float>(step.q)};
  Site{site.values, site.builder, copy}.finish_moved(site.read(0));
}

void write(const hir::Binary& op, const Site& site) {
  const Id a = site.read_broadcast(0);
  site.finish(write_step(site.builder, {.function = op.function}, a, site.read_broadcast(1), site.output().type));
}

// The integer model compares with a constant's true value.
void write(const hir::Compare& op, const Site& site) {
  const auto number = [&](size_t position) {
    const Id x = site.read_broadcast(position, Rounding::None);
    return site.input(position).type == at::kBool ? site.builder.cast(x, at::kInt) : x;
  };
  const Id a = number(0);
  site.finish(compare(site.builder, op.relation, a, number(1)));
}

void write(const hir::Where& /*op*/, const Site& site) {
  Builder& builder = site.builder;
  const std::vector<Id> operands{site.read_broadcast(0), site.read_broadcast(1), site.read_broadcast(2)};
  site.finish(via_integers(builder, operands[1], site.output().type, [&](Id a, at::ScalarType type) {
    return builder.add("Where",
                       {operands[0], a, type == site.output().type ? operands[2] : builder.cast(operands[2], type)});
  }));
}

void write(const hir::Cast& op, const Site& site) { site.finish(site.builder.cast(site.read(0), op.type)); }

void write(const hir::Requantize& op, const Site& site) {
  const bool rounds_twice = op.trained && op.trained != site.output().quantizer;
  if (rounds_twice) return site.finish(site.values.dialect.round_again(site.read(0), *op.trained, {}));
  if (site.node.clamp == hir::Clamp{} && site.input(0).quantizer == site.output().quantizer) {
    return site.values.define(site.node.outputs[0], site.read(0));
  }
  site.finish_moved(site.read(0));
}

void write(const hir::Reduce& op, const Site& site) {
  using enum hir::Reduce::Kind;
  Builder& builder = site.builder;
  const hir::Value& x = site.input(0);
  if (op.kind == ArgMax || op.kind == ArgMin) {
    const Id numbers = x.type == at::kFloat ? site.read(0) : builder.cast(site.read(0), at::kInt);
    return site.finish(builder.add(op.kind == ArgMax ? "ArgMax" : "ArgMin", {numbers}, {{"axis", op.axes[0]}}));
  }
  if (op.kind == Mean && op.axes.front() == 2 && std::ssize(op.axes) == x.rank() - 2) {
    return site.finish(builder.add("GlobalAveragePool", {site.read(0)}));
  }
  const auto reduce = [&](std::string_view name) {
    return via_integers(builder, site.read(0), x.type, [&](Id numbers, at::ScalarType /*type*/) {
      return builder.add(name, {numbers}, {{"axes", op.axes}});
    });
  };
  if (op.kind == Max || op.kind == Min) return site.finish_moved(reduce(op.kind == Max ? "ReduceMax" : "ReduceMin"));
  site.finish(reduce(op.kind == Sum ? "ReduceSum" : "ReduceMean"));
}

void write(const hir::Softmax& op, const Site& site) {
  Builder& builder = site.builder;
  const Id x = site.read_broadcast(0);
  if (site.node.inputs.size() == 1) {
    const Id y = builder.add("Softmax", {x}, {{"axis", op.axis}});
    const Quantizer* quantizer = site.values.quantizer(site.node.outputs[0]);
    const int64_t length = site.output().shape[op.axis];
    return site.finish(quantizer ? site.values.dialect.before_rounding_shares(y, *quantizer, length) : y);
  }
  const Id mask = site.read_broadcast(1);
  const Id masked = builder.add("Where", {mask, x, builder.scalar(std::numeric_limits<float>::lowest())});
  const Id shares = builder.add("Softmax", {masked}, {{"axis", op.axis}});
  // A row in which nothing takes part is uniform so far.
  site.finish(builder.add("Mul", {shares, builder.cast(mask, at::kFloat)}));
}

void write(const hir::Normalize& op, const Site& site) {
  Builder& builder = site.builder;
  const std::vector<Attribute> attributes{{"axis", site.output().rank() - op.gain.dim()},
                                          {"epsilon", static_cast<float>(op.epsilon)}};
  const Id gain = builder.constant(op.gain, "gain");
  const auto bias = [&] { return builder.constant(op.bias, "bias"); };
  builder.need_opset(op.centered ? 17 : 23);
  if (op.centered) return site.finish(builder.add("LayerNormalization", {site.read(0), gain, bias()}, attributes));
  const Id y = builder.add("RMSNormalization", {site.read(0), gain}, attributes);
  site.finish(op.bias.any().item<bool>() ? builder.add("Add", {y, bias()}) : y);
}

void write(const hir::Gather& op, const Site& site) {
  Values& values = site.values;
  if (op.elementwise) {
    const std::vector<Id> operands{values.read_per_sample(site.node.inputs[0], site.batch_axis()),
                                   values.read_per_sample(site.node.inputs[1], site.batch_axis())};
    return site.finish_moved(site.builder.add("GatherElements", operands, {{"axis", op.axis}}));
  }
  const Quantizer* quantizer = values.quantizer(site.node.inputs[0]);
  if (quantizer && site.input(0).is_constant()) {
    return site.finish_moved(values.dialect.look_up(site.input(0).constant, *quantizer, site.read(1), op.axis));
  }
  site.finish_moved(site.builder.add("Gather", {site.read(0), site.read(1)}, {{"axis", op.axis}}));
}

void write(const hir::Reshape& /*op*/, const Site& site) {
  Builder& builder = site.builder;
  const hir::ValueId source = site.node.inputs[0];
  Id x = site.read(0);
  if (site.batch_axis()) {
    const int64_t count = element_count(site.output().shape);
    const int64_t from = site.values.batch_axes[source]->count_before(site.input(0).shape);
    const int64_t to = site.batch_axis()->count_before(site.output().shape);
    const auto swap_first_axes = [&](const Shape& shape) {
      x = site.values.carry_as(source, builder.reshape(x, shape));
      x = site.values.carry_as(source, builder.add("Transpose", {x}, {{"perm", Shape{1, 0, 2}}}));
    };
    // The samples move to the front, and from there to their new place.
    if (from != to && from > 1) swap_first_axes({from, -1, count / from});
    if (from != to && to > 1) swap_first_axes({-1, to, count / to});
  }
  site.finish_moved(builder.reshape(x, site.values.target_shape(site.node.outputs[0])));
}

void write(const hir::Permute& op, const Site& site) {
  site.finish_moved(op.order.empty() ? site.read(0)
                                     : site.builder.add("Transpose", {site.read(0)}, {{"perm", op.order}}));
}

void write(const hir::Expand& op, const Site& site) {
  Shape shape = op.shape;
  if (site.batch_axis()) shape[site.batch_axis()->axis] = 1;
  site.finish_moved(site.builder.add("Expand", {site.read(0), site.builder.list(shape)}));
}

void write(const hir::Slice& op, const Site& site) {
  site.finish_moved(site.builder.slice(site.read(0), op.axis, op.start, op.count, op.step));
}

void write(const hir::Concat& op, const Site& site) {
  std::vector<Id> parts;
  parts.reserve(site.node.inputs.size());
  for (const hir::ValueId id : site.node.inputs) parts.push_back(site.values.read_per_sample(id, site.batch_axis()));
  site.finish(site.builder.add("Concat", parts, {{"axis", op.axis}}));
}

void write(const hir::Pad& op, const Site& site) {
  site.finish(via_integers(site.builder, site.read(0), site.output().type, [&](Id x, at::ScalarType type) {
    return site.builder.pad(x, op.before, op.after, site.builder.scalar(op.value, type));
  }));
}

void write(const hir::Compact& /*op*/, const Site& site) {
  Builder& builder = site.builder;
  const Id rows = builder.add("Compress", {site.read(0), site.read(1)}, {{"axis", 0}});
  site.finish(fill_rows(builder, rows, site.output().shape, builder.scalar(0, site.output().type)));
  site.finish(count_rows(builder, rows), 1);
}

void write(const hir::Unique& /*op*/, const Site& site) {
  Builder& builder = site.builder;
  const hir::Value& x = site.input(0);
  const bool is_boolean = x.type == at::kBool;
  const std::vector<Id> found =
      builder.add_with_outputs(4, "Unique", {is_boolean ? builder.cast(site.read(0), at::kLong) : site.read(0)});
  const Id distinct = is_boolean ? builder.cast(found[0], x.type) : found[0];
  site.finish(fill_rows(builder, distinct, x.shape, builder.scalar(0, x.type)));
  site.finish(builder.reshape(found[2], x.shape), 1);
  site.finish(fill_rows(builder, found[3], x.shape, builder.scalar(0, at::kLong)), 2);
  site.finish(count_rows(builder, found[0]), 3);
}

std::vector<Dimension> declared_shape(const Values& values, hir::ValueId id) {
  const Shape& shape = values.graph[id].shape;
  std::vector<Dimension> dimensions = fixed(shape);
  if (const std::optional<BatchAxis>& at = values.batch_axes[id]) {
    dimensions[at->axis] = shape[at->axis] == 1 ? "batch" : fmt::format("batch*{}", shape[at->axis]);
  }
  return dimensions;
}

void write_graph(Values values) {
  Builder& builder = values.builder;
  const hir::Graph& graph = values.graph;
  const hir::Edges edges(graph);
  for (const hir::Input& input : graph.inputs) {
    builder.enter_layer(input.name);
    const at::ScalarType type = graph[input.value].type;
    const at::ScalarType declared = type == at::kLong ? input.declared_type : type;
    Id x = builder.input(input.name, declared, declared_shape(values, input.value));
    if (declared != type) x = builder.cast(x, type);
    const bool is_used = !edges.readers[input.value].empty() || edges.is_output[input.value];
    values.define(input.value, is_used ? values.round_as(input.value, x) : x);
  }
  for (const hir::Node& node : graph.nodes) {
    builder.enter_layer(node.layer < std::ssize(graph.layers) ? graph.layers[node.layer].id : "");
    std::visit([&](const auto& op) { write(op, Site{values, builder, node}); }, node.op);
  }
  for (size_t position = 0; position < graph.outputs.size(); ++position) {
    const hir::Output& output = graph.outputs[position];
    const std::string name = fmt::format("output{}", position);
    builder.enter_layer(name);
    Port port{values.read(output.value), graph[output.value].type, declared_shape(values, output.value)};
    if (output.length) {
      port.value = builder.first_rows(port.value, values.read(*output.length));
      port.shape[0] = name + "_rows";
    }
    builder.output(name, std::move(port));
  }
}

}  // namespace

void write_qdq(const hir::Graph& graph, const std::filesystem::path& file, bool only_for_vnni) {
  Builder builder;
  write_graph({builder, *make_qdq_dialect(builder, graph, only_for_vnni), graph, find_batch_axes(graph)});
  save(builder.model(), file);
}

void write_qonnx(const hir::Graph& graph, const std::filesystem::path& file) {
  Builder builder;
  // QONNX's tools need every size fixed.
  write_graph({builder, *make_qonnx_dialect(builder), graph, BatchAxes(graph.values.size())});
  save(builder.model(), file);
}

}  // namespace itc::onnx_export
