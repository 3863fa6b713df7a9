#include "frontend/trace/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

namespace itc::frontend {
namespace {

constexpr std::string_view kAttention = "MultiheadAttention";

/// masked_fill gives MaskedFill.
std::string camel_case(std::string_view name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '_') result += i == 0 || name[i - 1] == '_' ? std::toupper(name[i]) : name[i];
  }
  return result;
}

void set_param(hir::Layer& layer, std::string_view name, const hir::Param& value) {
  for (auto& param : layer.params) {
    if (param.first == name) param.second = value;
  }
}

hir::Param as_param(const c10::IValue& value) {
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  return value.isDouble() ? hir::Param(value.toDouble()) : hir::Param();
}

/// Traced and exported files keep only the module's parameters, whose shapes give most of its options.
Params attention_params(const Scope& scope) {
  const auto holds = [&](const char* name) { return scope.attribute(name).isTensor(); };
  const auto width = [&](const char* weight) -> hir::Param {
    const c10::IValue matrix = scope.attribute(holds(weight) ? weight : "in_proj_weight");
    return matrix.isTensor() ? hir::Param(matrix.toTensor().size(-1)) : hir::Param();
  };
  const bool shows_weights = holds("in_proj_weight") || holds("q_proj_weight");
  const auto option = [&](const char* name) { return shows_weights ? hir::Param(holds(name)) : hir::Param(); };
  return {{"embed_dim", width("q_proj_weight")},
          {"num_heads", as_param(scope.attribute("num_heads"))},
          {"dropout", as_param(scope.attribute("dropout"))},
          {"bias", option("in_proj_bias")},
          {"add_bias_kv", option("bias_k")},
          {"add_zero_attn", false},
          {"kdim", width("k_proj_weight")},
          {"vdim", width("v_proj_weight")}};
}

std::string plain_id(const hir::Layer& layer) {
  std::string id = layer.name;
  std::ranges::replace(id, '.', '_');
  if (id.empty()) std::ranges::transform(layer.op, std::back_inserter(id), [](char c) { return std::tolower(c); });
  return id;
}

}  // namespace

void Layers::open(const Call& call, const Scope& scope) {
  const bool is_attention = scope.type == kAttention;
  if (is_attention && attention_ == std::pair(scope.path, scope.call)) return;
  std::vector<hir::Layer>& layers = builder_.graph.layers;
  builder_.layer = static_cast<hir::LayerId>(layers.size());
  layers.push_back(is_attention ? hir::Layer{"", scope.path, scope.type, attention_params(scope)}
                                : hir::Layer{"", scope.path, camel_case(call.name())});
  is_whole_module_.push_back(is_attention);
  attention_ = is_attention ? std::optional(std::pair(scope.path, scope.call)) : std::nullopt;
  attention_concats_ = 0;
}

void Layers::close(const Call& call, const Scope& scope) {
  if (attention_) return describe_attention(call, scope);
  hir::Layer& layer = builder_.graph.layers.back();
  if (call.description) std::tie(layer.op, layer.params) = *call.description;
  is_whole_module_.back() = layer.op == scope.type;
  if (layer.op != "Embedding") return;
  if (renorm_.empty()) renorm_ = {{"norm_type", as_param(scope.attribute("norm_type"))}};
  for (const auto& [name, value] : std::exchange(renorm_, {})) set_param(layer, name, value);
}

hir::LayerId Layers::open_output() {
  builder_.graph.layers.push_back({.op = "View"});
  is_whole_module_.push_back(false);
  return static_cast<hir::LayerId>(is_whole_module_.size() - 1);
}

void Layers::note_renorm(const Call& call) {
  renorm_ = {{"max_norm", call.real("max_norm")}, {"norm_type", call.real("norm_type")}};
}

void Layers::describe_attention(const Call& call, const Scope& scope) {
  hir::Layer& layer = builder_.graph.layers.back();
  const auto* embed_dim = std::get_if<int64_t>(&layer.params[0].second);
  const auto set_head_size = [&](const Value& queries) {
    if (embed_dim != nullptr && layer.params[1].second == hir::Param()) {
      set_param(layer, "num_heads", *embed_dim / queries.size(-1));
    }
  };
  if (call.has("num_head")) set_param(layer, "num_heads", call.integer("num_head"));
  if (call.name() == "bmm" || call.name() == "scaled_dot_product_attention") set_head_size(call[0]);
  if (call.name() == "baddbmm") set_head_size(call[1]);
  if (call.name() == "dropout") set_param(layer, "dropout", call.real("p"));
  // Each of the two options appends once to the keys and once to the values.
  if (call.name() == "cat" && ++attention_concats_ > (scope.attribute("bias_k").isTensor() ? 2 : 0)) {
    set_param(layer, "add_zero_attn", true);
  }
}

void Layers::finish() {
  hir::Graph& graph = builder_.graph;
  std::vector<hir::Layer> kept;
  std::vector<bool> is_whole_module;
  std::unordered_map<hir::LayerId, hir::LayerId> renumbered;
  for (hir::Node& node : graph.nodes) {
    const auto [entry, is_new] = renumbered.try_emplace(node.layer, kept.size());
    if (is_new) {
      kept.push_back(std::move(graph.layers[node.layer]));
      is_whole_module.push_back(is_whole_module_[node.layer]);
    }
    node.layer = entry->second;
  }
  // A module's own operator has the first claim to its plain id, and a suffix never takes another layer's.
  std::unordered_map<std::string, int> suffixes;
  for (const bool modules_only : {true, false}) {
    for (size_t i = 0; i < kept.size(); ++i) {
      if (modules_only && (!is_whole_module[i] || kept[i].name.empty())) continue;
      if (suffixes.try_emplace(plain_id(kept[i]), 0).second) kept[i].id = plain_id(kept[i]);
    }
  }
  for (hir::Layer& layer : kept) {
    const std::string plain = plain_id(layer);
    while (layer.id.empty()) {
      const std::string id = fmt::format("{}_{}", plain, ++suffixes[plain]);
      if (suffixes.try_emplace(id, 0).second) layer.id = id;
    }
  }
  graph.layers = std::move(kept);
}

}  // namespace itc::frontend
