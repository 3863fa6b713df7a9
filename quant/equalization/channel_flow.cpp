#include "quant/equalization/channel_flow.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <cmath>
#include <optional>

#include "ir/overloaded.hpp"

namespace itc::quant {
namespace {

using hir::Node;

bool is_zero_or_infinite(double limit) { return limit == 0 || std::isinf(limit); }

bool commutes_with_factors(const hir::Formula& formula) {
  return std::ranges::all_of(formula, [](const hir::Step& step) {
    return step.function == hir::Function::LeakyRelu || step.function == hir::Function::Abs ||
           (step.function == hir::Function::Clamp && is_zero_or_infinite(step.p) && is_zero_or_infinite(step.q));
  });
}

/// The axis along which a layer's weights can take a factor per channel, of its input or its output.
std::optional<int64_t> weighted_axis(const hir::Graph& graph, const Node& node, bool of_output) {
  const hir::Value& input = graph[node.inputs[0]];
  if (std::ranges::any_of(hir::weights_of(node.op), [](const hir::Weights* w) { return w->grid.has_value(); }))
    return {};
  if (node.as<hir::Conv>() != nullptr) return 1;
  if (node.as<hir::Linear>() != nullptr) return input.rank() - 1;
  if (const auto* affine = node.as<hir::Affine>();
      affine != nullptr && input.type == at::kFloat && affine->scale.numel() > 1) {
    return affine->axis;
  }
  if (const auto* norm = node.as<hir::Normalize>(); norm != nullptr && of_output && norm->gain.dim() == 1)
    return input.rank() - 1;
  return {};
}

/// Finds the axis of the new shape on which the channel alone depends.
std::optional<Channels> reshaped(const Channels& channels, const Shape& from, const Shape& to) {
  const int64_t period = dense_strides(from)[channels.axis];
  const int64_t count = std::ssize(channels.ids);
  const Shape strides = dense_strides(to);
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    if (period % strides[axis] != 0 || strides[axis] * to[axis] % (period * count) != 0) continue;
    Channels result{.axis = axis};
    for (int64_t i = 0; i < to[axis]; ++i) result.ids.push_back(channels.ids[i * strides[axis] / period % count]);
    return result;
  }
  return {};
}

class Tracer {
 public:
  explicit Tracer(const hir::Graph& graph) : graph_(graph) {
    for (int position = 0; position < std::ssize(graph.nodes); ++position) visit(position);
    for (const hir::Output& output : graph.outputs) lock(output.value);
  }

  ChannelFlow finish() && {
    boost::disjoint_sets_with_storage<> sets(next_id_);
    for (const auto& [a, b] : joined_) sets.union_set(a, b);
    for (auto& [value, channels] : flow_.values) {
      for (int64_t& id : channels.ids) id = static_cast<int64_t>(sets.find_set(id));
    }
    flow_.locked.resize(next_id_);
    for (const int64_t id : locked_) flow_.locked[sets.find_set(id)] = true;
    return std::move(flow_);
  }

 private:
  [[nodiscard]] const Channels* find(hir::ValueId id) const {
    const auto found = flow_.values.find(id);
    return found == flow_.values.end() ? nullptr : &found->second;
  }

  void lock(hir::ValueId id) {
    if (const Channels* channels = find(id)) locked_.insert(locked_.end(), channels->ids.begin(), channels->ids.end());
  }

  std::vector<int64_t> new_ids(int64_t count, bool locked) {
    std::vector<int64_t> ids(count);
    std::iota(ids.begin(), ids.end(), next_id_);
    next_id_ += count;
    if (locked) locked_.insert(locked_.end(), ids.begin(), ids.end());
    return ids;
  }

  void visit(int position) {
    const Node& node = graph_.nodes[position];
    const Channels* input = find(node.inputs[0]);
    if (const std::optional<int64_t> axis = weighted_axis(graph_, node, true)) {
      if (input != nullptr && input->axis == weighted_axis(graph_, node, false)) {
        flow_.readers.push_back(position);
      } else {
        lock(node.inputs[0]);
      }
      flow_.values[node.outputs[0]] = {*axis, new_ids(graph_[node.outputs[0]].shape[*axis], false)};
      flow_.writers.push_back(position);
    } else if (std::optional<Channels> passed = pass(node, input)) {
      flow_.values[node.outputs[0]] = std::move(*passed);
    } else {
      for (const hir::ValueId id : node.inputs) lock(id);
    }
    // ReLU6 may stay as it is: channels only grow, and no further than the widest of them reaches.
    if (!is_zero_or_infinite(node.clamp.low) || node.clamp.high < 0) lock(node.outputs[0]);
  }

  /// The channels of a node's output, if it lets factors through.
  std::optional<Channels> pass(const Node& node, const Channels* input) {
    if (const auto* binary = node.as<hir::Binary>(); binary != nullptr && binary->function == hir::Function::Mul) {
      const int side = input != nullptr && fills_output(node, 0) ? 0 : 1;
      if (find(node.inputs[side]) == nullptr || !fills_output(node, side)) return {};
      lock(node.inputs[1 - side]);
      return *find(node.inputs[side]);
    }
    if (const auto* concat = node.as<hir::Concat>()) return concatenate(node, concat->axis);
    if (input == nullptr) return {};
    const auto same_if = [&](bool holds) { return holds ? std::optional(*input) : std::nullopt; };
    return std::visit(
        Overloaded{
            [&](const hir::Binary& op) { return op.function == hir::Function::Div ? std::nullopt : join(node); },
            [&](const hir::Unary& op) { return same_if(commutes_with_factors(op.formula)); },
            [&](const hir::Affine& op) { return same_if(!op.shift.any().item<bool>()); },
            [&](const hir::Requantize& op) { return same_if(!op.trained); },
            [&](const hir::Pool&) { return same_if(input->axis == 1); },
            [&](const hir::Resample& op) { return same_if(op.axis != input->axis); },
            [&](const hir::Gather& op) {
              return same_if(op.axis != input->axis && graph_[node.inputs[1]].rank() == 1);
            },
            [&](const hir::Reduce& op) {
              return same_if(op.kind < hir::Reduce::Kind::ArgMax && std::ranges::count(op.axes, input->axis) == 0);
            },
            [&](const hir::Reshape& op) { return reshaped(*input, graph_[node.inputs[0]].shape, op.shape); },
            [&](const hir::Permute& op) {
              return std::optional(Channels{std::ranges::find(op.order, input->axis) - op.order.begin(), input->ids});
            },
            [&](const hir::Slice& op) {
              if (op.axis != input->axis) return same_if(true);
              Channels kept{.axis = op.axis};
              for (int64_t i = 0; i < op.count; ++i) kept.ids.push_back(input->ids[op.start + i * op.step]);
              return std::optional(kept);
            },
            [&](const hir::Pad& op) {
              Channels padded{input->axis, new_ids(op.before[input->axis], false)};
              std::ranges::copy(input->ids, std::back_inserter(padded.ids));
              std::ranges::copy(new_ids(op.after[input->axis], false), std::back_inserter(padded.ids));
              return op.value == 0 ? std::optional(padded) : std::nullopt;
            },
            [&](const auto&) { return same_if(false); }},
        node.op);
  }

  /// Whether an operand's channels are the output's without being broadcast.
  [[nodiscard]] bool fills_output(const Node& node, int operand) const {
    const Channels& channels = *find(node.inputs[operand]);
    const hir::Value& output = graph_[node.outputs[0]];
    return graph_[node.inputs[operand]].rank() == output.rank() &&
           std::ssize(channels.ids) == output.shape[channels.axis];
  }

  /// Makes the operands' channels one, as they meet in the same output channels.
  std::optional<Channels> join(const Node& node) {
    const Channels* first = find(node.inputs[0]);
    for (int operand = 0; operand < std::ssize(node.inputs); ++operand) {
      const Channels* other = find(node.inputs[operand]);
      if (other == nullptr || other->axis != first->axis || !fills_output(node, operand)) return {};
      for (size_t i = 0; i < other->ids.size() && i < first->ids.size(); ++i)
        joined_.emplace_back(first->ids[i], other->ids[i]);
    }
    return *first;
  }

  std::optional<Channels> concatenate(const Node& node, int64_t axis) {
    const auto runs_along_axis = [&](hir::ValueId id) { return find(id) != nullptr && find(id)->axis == axis; };
    if (std::ranges::none_of(node.inputs, runs_along_axis)) return join(node);
    Channels all{.axis = axis};
    for (const hir::ValueId id : node.inputs) {
      if (!runs_along_axis(id)) lock(id);
      std::ranges::copy(runs_along_axis(id) ? find(id)->ids : new_ids(graph_[id].shape[axis], true),
                        std::back_inserter(all.ids));
    }
    return all;
  }

  const hir::Graph& graph_;
  ChannelFlow flow_;
  int64_t next_id_ = 0;
  std::vector<std::pair<int64_t, int64_t>> joined_;
  std::vector<int64_t> locked_;
};

}  // namespace

ChannelFlow trace_channels(const hir::Graph& graph) { return Tracer(graph).finish(); }

}  // namespace itc::quant
