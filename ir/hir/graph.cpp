#include "ir/hir/graph.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "ir/error.hpp"
#include "ir/hir/evaluate.hpp"

namespace itc::hir {
namespace {

ValueId append(std::vector<Value>& values, Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

at::Tensor no_samples(const Value& value) {
  Shape shape = value.shape;
  shape.insert(shape.begin(), 0);
  return at::empty(shape, value.type);
}

/// The nodes that the outputs need. Each keeps its place unless an earlier one reads it.
std::vector<int> running_order(const Graph& graph, const Edges& edges) {
  std::vector<bool> needed(graph.nodes.size());
  std::vector<ValueId> wanted;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (edges.is_output[id]) wanted.push_back(id);
  }
  while (!wanted.empty()) {
    const std::optional<int> writer = edges.writer[wanted.back()];
    wanted.pop_back();
    if (!writer || needed[*writer]) continue;
    needed[*writer] = true;
    std::ranges::copy(graph.nodes[*writer].inputs, std::back_inserter(wanted));
  }

  std::vector<int> order;
  std::vector<int> stack;
  const auto is_waiting = [&](ValueId id) { return edges.writer[id] && needed[*edges.writer[id]]; };
  for (int start = 0; start < std::ssize(graph.nodes); ++start) {
    if (needed[start]) stack.push_back(start);
    while (!stack.empty()) {
      ensure(stack.size() <= graph.nodes.size(), "the graph has a cycle");
      const std::vector<ValueId>& operands = graph.nodes[stack.back()].inputs;
      if (const auto waiting = std::ranges::find_if(operands, is_waiting); waiting != operands.end()) {
        stack.push_back(*edges.writer[*waiting]);
      } else {
        needed[stack.back()] = false;
        order.push_back(stack.back());
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

at::ScalarType value_type(at::ScalarType type) {
  return at::isFloatingType(type) ? at::kFloat : type == at::kBool ? at::kBool : at::kLong;
}

ValueId Graph::add_input(std::string input_name, at::ScalarType declared_type, Shape shape) {
  const ValueId id = append(values, {.type = value_type(declared_type), .shape = std::move(shape)});
  inputs.push_back({std::move(input_name), id, declared_type});
  return id;
}

ValueId Graph::add_constant(const at::Tensor& tensor) {
  const at::ScalarType type = value_type(tensor.scalar_type());
  return append(values, {.type = type, .shape = tensor.sizes().vec(), .constant = tensor.detach().to(type)});
}

std::vector<ValueId> Graph::add_node(Op op, std::vector<ValueId> operands, LayerId layer) {
  const bool folds = std::ranges::all_of(operands, [&](ValueId id) { return values[id].is_constant(); });
  Tensors examples;
  for (const ValueId id : operands)
    examples.push_back(folds ? values[id].constant.unsqueeze(0) : no_samples(values[id]));
  std::vector<ValueId> results;
  for (const at::Tensor& result : evaluate(op, examples)) {
    results.push_back(folds ? add_constant(result[0])
                            : append(values, {.type = result.scalar_type(), .shape = result.sizes().slice(1).vec()}));
  }
  if (!folds) nodes.push_back({.op = std::move(op), .inputs = std::move(operands), .outputs = results, .layer = layer});
  return results;
}

ValueId Graph::add(Op op, std::vector<ValueId> operands, LayerId layer) {
  return add_node(std::move(op), std::move(operands), layer).front();
}

void Graph::replace_uses(ValueId from, ValueId to) {
  for (Node& node : nodes) std::ranges::replace(node.inputs, from, to);
  for (Output& output : outputs) {
    if (output.value == from) output.value = to;
    if (output.length == from) output.length = to;
  }
}

void Graph::tidy() {
  std::vector<Node> kept;
  for (const int position : running_order(*this, Edges(*this))) kept.push_back(std::move(nodes[position]));
  nodes = std::move(kept);
  const Edges edges(*this);
  for (ValueId id = 0; id < std::ssize(values); ++id) {
    if (edges.readers[id].empty() && !edges.is_output[id]) values[id].constant.reset();
  }
}

Edges::Edges(const Graph& graph)
    : writer(graph.values.size()), readers(graph.values.size()), is_output(graph.values.size()) {
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    for (const ValueId id : graph.nodes[position].inputs) readers[id].push_back(position);
    for (const ValueId id : graph.nodes[position].outputs) writer[id] = position;
  }
  for (const Output& output : graph.outputs) {
    is_output[output.value] = true;
    if (output.length) is_output[*output.length] = true;
  }
}

std::optional<int> Edges::only_reader(ValueId id) const {
  if (readers[id].size() != 1 || is_output[id]) return std::nullopt;
  return readers[id].front();
}

}  // namespace itc::hir
