#include "export/onnx/real/batch_axis.hpp"

#include <algorithm>
#include <ranges>

// A reshape of a batch of one is ambiguous: in [L][1][E] -> [L][E] the batch may have joined either axis, and only
// later operators tell. So each value gets a list of candidates, which a backward sweep thins out.

namespace itc::onnx_export {
namespace {

using Candidates = std::vector<BatchAxis>;

/// One operand of a node, with its samples at `at`.
struct Operand {
  const hir::Graph& graph;
  const hir::Node& node;
  size_t position;
  BatchAxis at;
  bool reshapes_may_transpose;

  [[nodiscard]] const hir::Value& value() const { return graph[node.inputs[position]]; }
  [[nodiscard]] const hir::Value& result() const { return graph[node.outputs[0]]; }
  [[nodiscard]] Candidates stays_if(bool allowed) const { return allowed ? Candidates{at} : Candidates{}; }
  [[nodiscard]] Candidates moves_to(int64_t axis) const { return {{axis, at.outer}}; }

  [[nodiscard]] Candidates broadcasts() const {
    const int64_t axis = at.axis + result().rank() - value().rank();
    return result().shape[axis] == value().shape[at.axis] ? moves_to(axis) : Candidates{};
  }
};

template <class Kind, class... Kinds>
concept AnyOf = (std::is_same_v<Kind, Kinds> || ...);

// Each of these says where the samples can be in the node's first output.

Candidates follow(const AnyOf<hir::Unary, hir::Binary, hir::Compare, hir::Where, hir::Cast, hir::Requantize,
                              hir::Expand> auto& /*op*/,
                  const Operand& x) {
  return x.broadcasts();
}

Candidates follow(const AnyOf<hir::Resample, hir::Slice, hir::Concat> auto& op, const Operand& x) {
  return x.stays_if(x.at.axis != op.axis);
}

Candidates follow(const hir::Conv& /*op*/, const Operand& x) { return x.stays_if(x.at.axis == 0); }
Candidates follow(const hir::Pool& /*op*/, const Operand& x) { return x.stays_if(x.at.axis == 0); }
Candidates follow(const hir::Linear& /*op*/, const Operand& x) { return x.stays_if(x.at.axis < x.value().rank() - 1); }
Candidates follow(const hir::Compact& /*op*/, const Operand& /*x*/) { return {}; }
Candidates follow(const hir::Unique& /*op*/, const Operand& /*x*/) { return {}; }

Candidates follow(const hir::MatMul& /*op*/, const Operand& x) {
  const int64_t from_end = x.value().rank() - x.at.axis;
  return from_end > 2 || (from_end == 2 && x.position == 0) ? x.broadcasts() : Candidates{};
}

Candidates follow(const hir::Affine& op, const Operand& x) {
  return x.stays_if(op.scale.numel() == 1 || x.at.axis != op.axis);
}

Candidates follow(const hir::Reduce& op, const Operand& x) {
  return x.stays_if(!std::ranges::binary_search(op.axes, x.at.axis));
}

Candidates follow(const hir::Softmax& op, const Operand& x) {
  return x.at.axis + x.result().rank() - x.value().rank() == op.axis ? Candidates{} : x.broadcasts();
}

Candidates follow(const hir::Normalize& op, const Operand& x) {
  return x.stays_if(x.at.axis < x.value().rank() - op.gain.dim());
}

Candidates follow(const hir::Gather& op, const Operand& x) {
  if (op.elementwise) return x.stays_if(x.at.axis != op.axis);
  if (x.position == 1) return x.moves_to(op.axis + x.at.axis);
  if (x.at.axis <= op.axis) return x.stays_if(x.at.axis < op.axis);
  return x.moves_to(x.at.axis + x.result().rank() - x.value().rank());
}

Candidates follow(const hir::Permute& op, const Operand& x) {
  return x.moves_to(std::ranges::find(op.order, x.at.axis) - op.order.begin());
}

Candidates follow(const hir::Pad& op, const Operand& x) {
  return x.stays_if(op.before[x.at.axis] == 0 && op.after[x.at.axis] == 0);
}

Candidates follow(const hir::Recurrent& /*op*/, const Operand& x) {
  return x.at.axis == (x.position == 0 ? 1 : 0) ? x.moves_to(1) : Candidates{};
}

Candidates follow(const hir::Reshape& op, const Operand& x) {
  const int64_t before_samples = x.at.count_before(x.value().shape);
  Candidates candidates;
  int64_t before_axis = 1;
  for (int64_t axis = 0; axis < std::ssize(op.shape); before_axis *= op.shape[axis++]) {
    if (before_samples % before_axis == 0 && before_axis * op.shape[axis] % before_samples == 0) {
      candidates.push_back({axis, before_samples / before_axis});
    }
  }
  std::ranges::stable_partition(candidates, [&](const BatchAxis& at) { return op.shape[at.axis] == 1; });
  for (int64_t axis = 0; x.reshapes_may_transpose && axis < std::ssize(op.shape); ++axis) {
    if (op.shape[axis] == 1) candidates.push_back({axis});
  }
  return candidates;
}

class Search {
 public:
  Search(const hir::Graph& graph, bool reshapes_may_transpose)
      : graph_(graph), reshapes_may_transpose_(reshapes_may_transpose), candidates_(graph.values.size()) {}

  /// Whether every value was left with exactly one candidate.
  bool run() {
    for (const hir::Input& input : graph_.inputs) {
      if (graph_[input.value].rank() == 0 || graph_[input.value].shape[0] != 1) return false;
      candidates_[input.value] = {BatchAxis{}};
    }
    for (const hir::Node& node : graph_.nodes) define(node, reachable(node));
    for (const hir::Output& output : graph_.outputs) {
      std::erase_if(candidates_[output.value],
                    [&](const BatchAxis& at) { return graph_[output.value].shape[at.axis] > 1 && at != BatchAxis{}; });
      if (candidates_[output.value].empty() || output.length) return false;
    }
    for (const hir::Node& node : graph_.nodes | std::views::reverse) drop_dead_ends(node);
    return std::ranges::all_of(graph_.nodes, [&](const hir::Node& node) { return choose(node); });
  }

  [[nodiscard]] const std::vector<Candidates>& candidates() const { return candidates_; }

 private:
  static bool holds(const Candidates& list, const BatchAxis& at) { return std::ranges::find(list, at) != list.end(); }

  [[nodiscard]] Candidates successors(const hir::Node& node, size_t position, BatchAxis at) const {
    return std::visit(
        [&](const auto& op) { return follow(op, Operand{graph_, node, position, at, reshapes_may_transpose_}); },
        node.op);
  }

  /// The places in the first output that all operands can lead to.
  [[nodiscard]] Candidates reachable(const hir::Node& node) const {
    std::optional<Candidates> common;
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      if (graph_[node.inputs[position]].is_constant()) continue;
      Candidates own;
      for (const BatchAxis& at : candidates_[node.inputs[position]]) {
        for (const BatchAxis& next : successors(node, position, at)) {
          if (!holds(own, next) && (!common || holds(*common, next))) own.push_back(next);
        }
      }
      common = std::move(own);
    }
    return common.value_or(Candidates{});
  }

  void define(const hir::Node& node, Candidates places) {
    candidates_[node.outputs[0]] = places;
    for (BatchAxis& at : places) at.axis = 0;  // Only an LSTM's last cell state gets here.
    for (const hir::ValueId id : node.outputs | std::views::drop(1)) candidates_[id] = places;
  }

  void drop_dead_ends(const hir::Node& node) {
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      std::erase_if(candidates_[node.inputs[position]], [&](const BatchAxis& at) {
        return std::ranges::none_of(successors(node, position, at),
                                    [&](const BatchAxis& next) { return holds(candidates_[node.outputs[0]], next); });
      });
    }
  }

  bool choose(const hir::Node& node) {
    for (const BatchAxis& at : reachable(node)) {
      if (!holds(candidates_[node.outputs[0]], at)) continue;
      define(node, {at});
      return true;
    }
    return false;
  }

  const hir::Graph& graph_;
  bool reshapes_may_transpose_;
  std::vector<Candidates> candidates_;
};

}  // namespace

BatchAxes find_batch_axes(const hir::Graph& graph) {
  BatchAxes axes(graph.values.size());
  // A transposition that only moves a batch of one has been rewritten as a reshape.
  for (const bool reshapes_may_transpose : {false, true}) {
    Search search(graph, reshapes_may_transpose);
    if (!search.run()) continue;
    for (size_t id = 0; id < axes.size(); ++id) {
      if (!search.candidates()[id].empty()) axes[id] = search.candidates()[id].front();
    }
    break;
  }
  return axes;
}

}  // namespace itc::onnx_export
