#include "lowering/lower.hpp"

#include "ir/error.hpp"
#include "ir/lir/verify.hpp"
#include "lowering/lower/geometry.hpp"
#include "lowering/lower/operators.hpp"
#include "lowering/unused_tensors.hpp"

namespace itc::lowering {
namespace {

lir::Meaning meaning_of(const hir::Value& value) {
  return value.type == at::kFloat  ? lir::Meaning::Real
         : value.type == at::kBool ? lir::Meaning::Boolean
                                   : lir::Meaning::Integer;
}

void add_input(Builder& builder, const hir::Input& input, const hir::Value& value, const LoweringOptions& options) {
  const bool channels_last = options.channels_last_inputs && value.rank() == 4;
  const Shape order = channels_last ? channels_last_order(4) : model_order(value.rank());
  // An input that nothing reads has no quantizer, but keeps its place.
  const Quantizer unread = value.type == at::kLong ? Quantizer::integers() : Quantizer{1, 0, -128, 127, 8};
  const Operand x = builder.add_tensor(input.name, value.quantizer.value_or(unread), dense_layout(value.shape, order));
  builder.operands[input.value] = x;
  builder.program.inputs.push_back({input.name, x.tensor, meaning_of(value), value.shape, channels_last});
  builder.program.tensors[x.tensor].shape = builder.program.inputs.back().stored_shape();
}

/// A dense tensor in the model's order that is no constant.
lir::TensorId output_tensor(Builder& builder, const Operand& x) {
  const Operand dense = builder.arranged(x);
  if (!builder.is_constant(dense)) return dense.tensor;
  const lir::Copy copy{{element_count(dense.layout.shape())}, {0, {1}}};
  return builder.emit(copy, {dense.tensor}, builder.quantizer(dense), dense.layout).tensor;
}

void add_output(Builder& builder, const hir::Output& output, const hir::Value& value) {
  lir::Port port{.name = fmt::format("output{}", builder.program.outputs.size()),
                 .tensor = output_tensor(builder, builder.operand(output.value)),
                 .meaning = meaning_of(value),
                 .shape = value.shape};
  if (output.length) {
    port.length = output_tensor(builder, builder.converted(builder.operand(*output.length), Quantizer::integers()));
  }
  builder.program.outputs.push_back(std::move(port));
}

}  // namespace

Lowered lower(const hir::Graph& graph, const LoweringOptions& options) {
  Builder builder(graph);
  builder.program.accumulator_bits = options.accumulator_bits;
  const hir::Edges edges(graph);
  for (const hir::Input& input : graph.inputs) add_input(builder, input, graph[input.value], options);
  for (const hir::Node& node : graph.nodes) {
    if (builder.operands.contains(node.outputs[0])) continue;  // It was lowered with the node before it.
    builder.begin(node);
    for (const hir::Weights* weights : hir::weights_of(node.op)) {
      ensure(weights->grid.has_value(), "the weights of layer {} have no grid", builder.layer());
    }
    std::visit([&](const auto& op) { lower_op(builder, op); }, node.op);
  }
  for (const hir::Output& output : graph.outputs) {
    if (const auto writer = edges.writer[output.value]) builder.begin(graph.nodes[*writer]);
    add_output(builder, output, graph[output.value]);
  }

  Lowered lowered{.program = std::move(builder.program)};
  const TensorMap new_ids = drop_unused_tensors(lowered.program);
  for (const auto& [id, x] : builder.operands) {
    if (new_ids[x.tensor] && x.layout.is_plain()) lowered.placements[id] = {*new_ids[x.tensor], x.layout.view()};
  }
  lir::verify(lowered.program);
  return lowered;
}

}  // namespace itc::lowering
