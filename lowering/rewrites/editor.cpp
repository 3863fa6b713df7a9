#include "lowering/rewrites/editor.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "ir/error.hpp"

namespace itc::lowering {

Editor::Editor(hir::Graph& graph) : graph_(graph) { load(); }

void Editor::load() {
  uses_.assign(graph_.values.size(), {});
  for (Node& node : graph_.nodes) link(std::move(node));
  graph_.nodes.clear();
  for (const hir::Output& output : graph_.outputs) {
    uses_[output.value].is_output = true;
    if (output.length) uses_[*output.length].is_output = true;
  }
}

void Editor::finish() {
  graph_.nodes.assign(std::move_iterator(nodes_.begin()), std::move_iterator(nodes_.end()));
  nodes_.clear();
  graph_.tidy();
}

int Editor::sweep(Rule rule) {
  int fired = 0;
  const size_t count = nodes_.size();  // New nodes wait for the next sweep.
  for (size_t position = 0; position < count; ++position) {
    Node& node = nodes_[position];
    if (!is_alive(node) || node.clamp != hir::Clamp{}) continue;
    layer_ = node.layer;
    fired += rule(*this, node) ? 1 : 0;
    drop_dead_nodes();
  }
  first_by_key_.clear();
  if (fired > 0) {
    finish();
    load();
  }
  return fired;
}

Node* Editor::writer(ValueId id) const {
  Node* node = uses_[id].writer;
  return node != nullptr && node->clamp == hir::Clamp{} ? node : nullptr;
}

Node& Editor::first_with(std::string key, Node& node) {
  Node*& first = first_by_key_[std::move(key)];
  if (first == nullptr || !is_alive(*first)) first = &node;
  return *first;
}

void Editor::link(Node node) {
  Node& linked = nodes_.emplace_back(std::move(node));
  for (const ValueId id : linked.inputs) uses_[id].readers.push_back(&linked);
  for (const ValueId id : linked.outputs) uses_[id].writer = &linked;
}

std::vector<ValueId> Editor::add_node(hir::Op op, std::vector<ValueId> inputs) {
  std::vector<ValueId> outputs = graph_.add_node(std::move(op), std::move(inputs), layer_);
  uses_.resize(graph_.values.size());
  if (!graph_.nodes.empty()) link(std::move(graph_.nodes.back()));
  graph_.nodes.clear();
  maybe_unread_.push_back(outputs[0]);
  return outputs;
}

ValueId Editor::constant(const at::Tensor& tensor) {
  uses_.emplace_back();
  return graph_.add_constant(tensor);
}

ValueId Editor::reshaped(ValueId id, const Shape& shape) {
  return graph_[id].shape == shape ? id : add(hir::Reshape{shape}, {id});
}

ValueId Editor::with_rank(ValueId id, int64_t rank) {
  Shape sizes = shape(id);
  sizes.insert(sizes.begin(), rank - std::ssize(sizes), 1);
  return reshaped(id, sizes);
}

ValueId Editor::broadcast(ValueId id, const Shape& shape) {
  id = with_rank(id, std::ssize(shape));
  return graph_[id].shape == shape ? id : add(hir::Expand{shape}, {id});
}

void Editor::forget_reader(ValueId id, const Node& reader) {
  std::vector<Node*>& readers = uses_[id].readers;
  *std::ranges::find(readers, &reader) = readers.back();
  readers.pop_back();
  maybe_unread_.push_back(id);
}

void Editor::set_input(Node& node, size_t index, ValueId value) {
  forget_reader(node.inputs[index], node);
  node.inputs[index] = value;
  uses_[value].readers.push_back(&node);
}

bool Editor::replace(const Node& node, ValueId value, size_t output) {
  const ValueId old = node.outputs[output];
  value = broadcast(value, shape(old));
  ensure(graph_[value].type == graph_[old].type, "a rewrite changed the type of a {}", hir::name_of(node.op));
  for (Node* reader : std::exchange(uses_[old].readers, {})) {
    *std::ranges::find(reader->inputs, old) = value;
    uses_[value].readers.push_back(reader);
  }
  if (std::exchange(uses_[old].is_output, false)) {
    uses_[value].is_output = true;
    graph_.replace_uses(old, value);
  }
  maybe_unread_.push_back(old);
  return true;
}

void Editor::drop_dead_nodes() {
  const auto is_used = [&](ValueId id) { return !readers(id).empty() || is_output(id); };
  while (!maybe_unread_.empty()) {
    Node* node = uses_[maybe_unread_.back()].writer;
    maybe_unread_.pop_back();
    if (node == nullptr || std::ranges::any_of(node->outputs, is_used)) continue;
    for (const ValueId id : node->outputs) uses_[id].writer = nullptr;
    for (const ValueId id : std::exchange(node->inputs, {})) forget_reader(id, *node);
  }
}

bool is_view(const Editor& editor, const Node& node) {
  return is_any_of<hir::Reshape, hir::Permute, hir::Expand, hir::Slice>(node) ||
         (is_any_of<hir::Gather>(node) && editor[node.inputs[1]].is_constant());
}

bool is_all(const at::Tensor& tensor, double number) {
  return tensor.defined() && (tensor == number).all().item<bool>();
}

at::Tensor along_axis(const at::Tensor& values, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  if (values.numel() > 1) shape[axis] = -1;
  return values.reshape(shape);
}

}  // namespace itc::lowering
