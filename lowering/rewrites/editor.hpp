#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/hir/graph.hpp"

namespace itc::lowering {

using hir::Node;
using hir::ValueId;

class Editor;

/// Checks its guard at one node. If that holds it makes its replacement and returns true; if not, it changes nothing.
using Rule = bool (*)(Editor&, Node&);

/// Changes a graph in time proportional to each change. Nodes keep their addresses, and die when nothing reads them.
class Editor {
 public:
  /// Holds the graph's nodes until `finish`.
  explicit Editor(hir::Graph& graph);
  void finish();

  /// Offers the rule each node without a fused clamp, in running order, and counts how often it fired.
  int sweep(Rule rule);

  /// The reference does not outlive a change.
  [[nodiscard]] const hir::Value& operator[](ValueId id) const { return graph_[id]; }
  [[nodiscard]] Shape shape(ValueId id) const { return graph_[id].shape; }
  [[nodiscard]] bool is_float(ValueId id) const { return graph_[id].type == at::kFloat; }
  [[nodiscard]] bool is_input(ValueId id) const { return !uses_[id].writer && !graph_[id].is_constant(); }
  [[nodiscard]] bool is_output(ValueId id) const { return uses_[id].is_output; }
  [[nodiscard]] const std::vector<Node*>& readers(ValueId id) const { return uses_[id].readers; }
  [[nodiscard]] bool has_one_reader(ValueId id) const { return readers(id).size() == 1 && !is_output(id); }

  [[nodiscard]] Node* writer_with_any_clamp(ValueId id) const { return uses_[id].writer; }
  /// Null for a node with a fused clamp, which is more than its operator says.
  [[nodiscard]] Node* writer(ValueId id) const;
  template <class Kind>
  [[nodiscard]] Node* written_by(ValueId id) const {
    Node* node = writer(id);
    return node != nullptr && node->as<Kind>() != nullptr ? node : nullptr;
  }

  /// The first node of this sweep that came with the key.
  [[nodiscard]] Node& first_with(std::string key, Node& node);

  /// New nodes belong to the layer of the node that is offered.
  std::vector<ValueId> add_node(hir::Op op, std::vector<ValueId> inputs);
  ValueId add(hir::Op op, std::vector<ValueId> inputs) { return add_node(std::move(op), std::move(inputs))[0]; }
  ValueId constant(const at::Tensor& tensor);
  ValueId reshaped(ValueId id, const Shape& shape);
  /// Puts axes of size 1 in front.
  ValueId with_rank(ValueId id, int64_t rank);
  ValueId broadcast(ValueId id, const Shape& shape);

  void set_input(Node& node, size_t index, ValueId value);
  /// Makes all that reads the node's output read `value`, broadcast to its shape. Returns true, for a rule to pass on.
  bool replace(const Node& node, ValueId value, size_t output = 0);

 private:
  struct Uses {
    Node* writer = nullptr;
    std::vector<Node*> readers;
    bool is_output = false;
  };

  void load();
  void link(Node node);
  void forget_reader(ValueId id, const Node& reader);
  void drop_dead_nodes();
  [[nodiscard]] bool is_alive(const Node& node) const { return uses_[node.outputs[0]].writer == &node; }

  hir::Graph& graph_;
  std::deque<Node> nodes_;
  std::vector<Uses> uses_;
  std::vector<ValueId> maybe_unread_;
  std::unordered_map<std::string, Node*> first_by_key_;
  hir::LayerId layer_ = 0;
};

template <class... Kinds>
[[nodiscard]] bool is_any_of(const Node& node) {
  return ((node.as<Kinds>() != nullptr) || ...);
}

[[nodiscard]] inline bool is_binary(const Node* node, hir::Function function) {
  return node != nullptr && node->as<hir::Binary>() != nullptr && node->as<hir::Binary>()->function == function;
}

/// Whether the node rearranges its first input in a way that is known before the model runs.
[[nodiscard]] bool is_view(const Editor& editor, const Node& node);

/// Whether the tensor is defined and all its elements equal the number.
[[nodiscard]] bool is_all(const at::Tensor& tensor, double number);

/// An Affine's scale or shift, shaped to broadcast against a value of this rank.
[[nodiscard]] at::Tensor along_axis(const at::Tensor& values, int64_t axis, int64_t rank);

}  // namespace itc::lowering
