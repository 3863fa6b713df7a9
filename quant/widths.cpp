#include "quant/widths.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>
#include <ranges>

namespace itc::quant {
namespace {

using hir::Node;
using hir::ValueId;

constexpr int kSafeBits = 8;
constexpr int kWideBits = 16;

bool multiplies(const Node& node) { return !hir::weights_of(node.op).empty() || node.as<hir::MatMul>() != nullptr; }

bool is_embedding(const hir::Graph& graph, const Node& node) {
  return node.as<hir::Gather>() != nullptr && graph[node.inputs[0]].is_constant() &&
         graph[node.inputs[0]].type == at::kFloat;
}

/// For each node, whether it multiplies and has other layers both before and after it.
std::vector<bool> inner_layers(const hir::Graph& graph) {
  std::vector<bool> follows_layer(graph.values.size());
  std::vector<bool> feeds_layer(graph.values.size());
  const auto any = [](const std::vector<ValueId>& ids, const std::vector<bool>& flags) {
    return std::ranges::any_of(ids, [&](ValueId id) { return flags[id]; });
  };
  for (const Node& node : graph.nodes) {
    const bool follows = multiplies(node) || is_embedding(graph, node) || any(node.inputs, follows_layer);
    for (const ValueId id : node.outputs) follows_layer[id] = follows;
  }
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!multiplies(node) && !any(node.outputs, feeds_layer)) continue;
    for (const ValueId id : node.inputs) feeds_layer[id] = true;
  }
  std::vector<bool> inner;
  inner.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    inner.push_back(multiplies(node) && any(node.inputs, follows_layer) && any(node.outputs, feeds_layer));
  }
  return inner;
}

/// For each value, whether it keeps 8 bits when fewer are asked.
std::vector<bool> kept_values(const hir::Graph& graph, const std::vector<bool>& inner) {
  std::vector<bool> feeds_inner(graph.values.size());
  for (int position = static_cast<int>(graph.nodes.size()) - 1; position >= 0; --position) {
    const Node& node = graph.nodes[position];
    if (!inner[position] && !std::ranges::any_of(node.outputs, [&](ValueId id) { return feeds_inner[id]; })) continue;
    for (const ValueId id : node.inputs) feeds_inner[id] = true;
  }
  std::vector<bool> before_layers(graph.values.size(), true);
  std::vector<bool> kept(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool before =
        !multiplies(node) && std::ranges::all_of(node.inputs, [&](ValueId id) { return before_layers[id]; });
    for (const ValueId id : node.outputs) before_layers[id] = before;
    const auto* binary = node.as<hir::Binary>();
    if (binary == nullptr || binary->function != hir::Function::Add) continue;
    kept[node.inputs[0]] = kept[node.inputs[1]] = kept[node.outputs[0]] = true;
  }
  for (size_t id = 0; id < kept.size(); ++id) kept[id] = kept[id] || before_layers[id] || !feeds_inner[id];
  return kept;
}

const Quantizer* trained_quantizer(const Node& node) {
  const auto* requantize = node.as<hir::Requantize>();
  return requantize != nullptr && requantize->trained ? &*requantize->trained : nullptr;
}

/// For each value, the one whose quantizer it takes.
std::vector<ValueId> find_sources(const hir::Graph& graph, const hir::Edges& edges) {
  std::vector<ValueId> source(graph.values.size());
  std::iota(source.begin(), source.end(), 0);
  // A value written only to be concatenated or requantized is written on that grid at once.
  for (const Node& node : std::views::reverse(graph.nodes)) {
    // So is a fill value, since an infinite one has no range of its own.
    for (size_t side = 1; side <= 2 && node.as<hir::Where>() != nullptr; ++side) {
      const ValueId id = node.inputs[side];
      if (graph[id].is_constant() && edges.only_reader(id)) source[id] = source[node.outputs[0]];
    }
    if (node.as<hir::Concat>() == nullptr && trained_quantizer(node) == nullptr) continue;
    for (const ValueId id : node.inputs) {
      const Node* writer = edges.writer[id] ? &graph.nodes[*edges.writer[id]] : nullptr;
      const bool is_free = writer != nullptr
                               ? !hir::only_moves_data(writer->op) && trained_quantizer(*writer) == nullptr
                               : graph[id].is_constant() || trained_quantizer(node) != nullptr;
      if (is_free && edges.only_reader(id)) source[id] = source[node.outputs[0]];
    }
  }
  for (const Node& node : graph.nodes) {
    if (hir::only_moves_data(node.op)) source[node.outputs[0]] = source[node.inputs[0]];
  }
  return source;
}

std::vector<Group> find_groups(const hir::Graph& graph, const hir::Edges& edges) {
  std::map<ValueId, Group> by_source;
  const std::vector<ValueId> source = find_sources(graph, edges);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const bool in_use = edges.writer[id] || !edges.readers[id].empty() || edges.is_output[id] ||
                        std::ranges::count(graph.inputs, id, &hir::Input::value) > 0;
    if (in_use && graph[id].type == at::kFloat) by_source[source[id]].members.push_back(id);
  }
  std::vector<Group> groups;
  for (auto& [id, group] : by_source) {
    group.source = id;
    if (const auto input = std::ranges::find(graph.inputs, id, &hir::Input::value); input != graph.inputs.end()) {
      group.name = input->name;
    } else if (edges.writer[id]) {
      const Node& writer = graph.nodes[*edges.writer[id]];
      group.name = graph.layers[writer.layer].id;
      if (const Quantizer* trained = trained_quantizer(writer)) group.fixed = *trained;
    } else {
      group.name =
          edges.readers[id].empty() ? "a constant output" : graph.layers[graph.nodes[edges.readers[id][0]].layer].id;
    }
    groups.push_back(std::move(group));
  }
  return groups;
}

/// For each value, whether a trained quantizer follows it before any layer does. Training did not round those.
std::vector<bool> unrounded_in_training(const hir::Graph& graph) {
  std::vector<bool> found(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (trained_quantizer(node) == nullptr && (multiplies(node) || !found[node.outputs[0]])) continue;
    for (const ValueId id : node.inputs) found[id] = true;
  }
  return found;
}

/// Makes inner layers read narrow copies of the groups that are wider than asked.
void add_narrow_copies(hir::Graph& graph, std::vector<Group>& groups, const std::vector<bool>& inner,
                       const Options& options) {
  std::map<ValueId, std::optional<ValueId>> copy_of;
  for (const Group& group : groups) {
    if (group.fixed || group.bits <= options.act_bits || options.layer_act_bits.contains(group.name)) continue;
    for (const ValueId id : group.members) copy_of[id] = std::nullopt;
  }
  for (size_t position = 0; position < inner.size(); ++position) {
    if (!inner[position]) continue;
    const hir::LayerId layer = graph.nodes[position].layer;
    for (size_t i = 0; i < graph.nodes[position].inputs.size(); ++i) {
      const auto found = copy_of.find(graph.nodes[position].inputs[i]);
      if (found == copy_of.end()) continue;
      if (!found->second) {
        const ValueId copy = graph.add(hir::Requantize{}, {found->first}, layer);
        groups.push_back({.source = copy, .members = {copy}, .bits = options.act_bits, .name = graph.layers[layer].id});
        found->second = copy;
      }
      graph.nodes[position].inputs[i] = *found->second;
    }
  }
  graph.tidy();
  std::erase_if(groups, [&, edges = hir::Edges(graph)](const Group& group) {
    return copy_of.contains(group.source) && !edges.writer[group.source] && edges.readers[group.source].empty() &&
           !edges.is_output[group.source] && std::ranges::count(graph.inputs, group.source, &hir::Input::value) == 0;
  });
}

}  // namespace

std::vector<Group> plan_activations(hir::Graph& graph, const Options& options) {
  const hir::Edges edges(graph);
  const std::vector<bool> inner = inner_layers(graph);
  const std::vector<bool> kept = kept_values(graph, inner);
  const std::vector<bool> unrounded = unrounded_in_training(graph);
  std::vector<Group> groups = find_groups(graph, edges);
  for (Group& group : groups) {
    const auto any_member = [&](const auto& holds) { return std::ranges::any_of(group.members, holds); };
    const bool feeds_layer = any_member([&](ValueId id) {
      return std::ranges::any_of(edges.readers[id], [&](int reader) { return multiplies(graph.nodes[reader]); });
    });
    group.bits = options.act_bits;
    if (group.fixed) {
      group.bits = group.fixed->bits;
    } else if (const auto asked = options.layer_act_bits.find(group.name); asked != options.layer_act_bits.end()) {
      group.bits = asked->second;
    } else if (options.strict_bits) {
      continue;
    } else if (!feeds_layer && unrounded[group.source]) {
      group.bits = kWideBits;
    } else if (group.bits >= kSafeBits) {
      group.may_widen = group.bits < kWideBits && (options.accumulator_bits == 0 || !feeds_layer);
    } else if (any_member([&](ValueId id) { return kept[id]; })) {
      group.bits = kSafeBits;
    }
  }
  add_narrow_copies(graph, groups, inner, options);
  return groups;
}

std::vector<int> plan_weights(const hir::Graph& graph, const Options& options) {
  const std::vector<bool> inner = inner_layers(graph);
  std::vector<int> widths;
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const auto asked = options.layer_weight_bits.find(graph.layers[graph.nodes[position].layer].id);
    const int usual =
        inner[position] || options.strict_bits ? options.weight_bits : std::max(options.weight_bits, kSafeBits);
    widths.push_back(asked != options.layer_weight_bits.end() ? asked->second : usual);
  }
  return widths;
}

}  // namespace itc::quant
