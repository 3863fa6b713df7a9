#include "driver/layer_rules.hpp"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "driver/choices.hpp"
#include "ir/error.hpp"

namespace itc {
namespace {

using Part = LayerRule::Part;

bool matches(const std::string& pattern, const std::string& name) {
  return !name.empty() && (pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
                           fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0);
}

bool matches(const std::string& pattern, const hir::Layer& layer) {
  return matches(pattern, layer.id) || matches(pattern, layer.name);
}

/// A layer that the rewrites left.
struct Place {
  hir::Layer layer;
  bool has_weights = false;
  bool has_table = false;  ///< An embedding, whose weights have the quantizer of its output.
};

std::vector<Place> places_in(const hir::Graph& graph) {
  std::vector<Place> places;
  places.reserve(graph.nodes.size());
  for (const hir::Node& node : graph.nodes) {
    places.push_back({graph.layers[node.layer], !hir::weights_of(node.op).empty(),
                      node.as<hir::Gather>() != nullptr && graph[node.inputs[0]].is_constant()});
  }
  return places;
}

[[noreturn]] void refuse(const LayerRule& rule, const hir::Graph& graph, bool is_in_graph) {
  const std::string start =
      fmt::format("the pattern '{}' (--{}) matches", rule.pattern, name_in(kLayerOptions, rule.part));
  if (is_in_graph) throw UserError("{} no layer with weights; --layer-act-bits sets the width of an output", start);
  std::vector<std::string> names;
  for (const hir::Layer& layer : graph.layers) {
    if (matches(rule.pattern, layer)) {
      throw UserError("{} only layers that are merged into a neighbour, such as {}; name the neighbour", start,
                      layer.id);
    }
    names.push_back(layer.name);
    names.push_back(layer.id);
  }
  throw UserError("{} no layer (itc-quant inspect lists them){}", start, suggestion(rule.pattern, names));
}

}  // namespace

void apply_layer_rules(const hir::Graph& graph, Settings& settings) {
  quant::Options& options = settings.quantization;
  const std::vector<Place> places = places_in(graph);
  for (const LayerRule& rule : settings.layer_rules) {
    std::vector<Place> found = places;
    std::erase_if(found, [&](const Place& place) { return !matches(rule.pattern, place.layer); });
    // An input takes its exact name, so that '*' leaves the pixels alone.
    bool is_used = rule.part != Part::Weights && std::ranges::count(graph.inputs, rule.pattern, &hir::Input::name) > 0;
    if (is_used) options.layer_act_bits[rule.pattern] = rule.bits;
    for (const Place& place : found) {
      const bool sets_weights = rule.part != Part::Output && place.has_weights;
      const bool sets_output = rule.part != Part::Weights || place.has_table;
      if (sets_weights) options.layer_weight_bits[place.layer.id] = rule.bits;
      if (sets_output) options.layer_act_bits[place.layer.id] = rule.bits;
      is_used = is_used || sets_weights || sets_output;
    }
    if (!is_used) refuse(rule, graph, !found.empty());
  }
}

void note_unmet_rules(Report& report) {
  const quant::LayerBits& asked = report.settings.quantization.layer_act_bits;
  std::vector<std::string> unmet;
  for (const LayerReport& layer : report.layers) {
    const auto bits = asked.find(layer.id);
    if (bits != asked.end() && layer.seen && layer.quantizer->bits != bits->second) unmet.push_back(layer.id);
  }
  if (unmet.empty()) return;
  report.notes.push_back(fmt::format(
      "These outputs share the quantizer of a neighbour or have a trained one, so they lack the width asked: {}.",
      fmt::join(unmet, ", ")));
}

}  // namespace itc
