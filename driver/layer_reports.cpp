#include "driver/layer_reports.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "ir/hir/batches.hpp"

namespace itc {
namespace {

bool only_renames(const hir::Node& node) { return node.as<hir::Reshape>() != nullptr && node.clamp == hir::Clamp{}; }

}  // namespace

std::vector<LayerReport> report_layers(const hir::Graph& graph, const std::map<hir::ValueId, double>& sqnr) {
  std::vector<LayerReport> layers;
  std::map<hir::LayerId, size_t> rows;
  std::vector<std::string> origin(graph.values.size());
  for (const hir::Input& input : graph.inputs) origin[input.value] = input.name;
  for (const hir::Node& node : graph.nodes) {
    const hir::ValueId output = node.outputs[0];
    if (only_renames(node)) {
      origin[output] = origin[node.inputs[0]];
      continue;
    }
    const auto [row, is_new] = rows.emplace(node.layer, layers.size());
    if (is_new) layers.push_back({.id = graph.layers[node.layer].id, .op = graph.layers[node.layer].op});
    LayerReport& layer = layers[row->second];
    for (const hir::ValueId id : node.inputs) {
      const std::string& from = origin[id];
      if (!from.empty() && from != layer.id && std::ranges::count(layer.reads, from) == 0) layer.reads.push_back(from);
    }
    for (const hir::ValueId id : node.outputs) origin[id] = layer.id;
    layer.values.push_back(output);
    layer.shape = graph[output].shape;
    layer.quantizer = graph[output].quantizer;
    if (const auto measured = sqnr.find(output); measured != sqnr.end()) layer.sqnr = measured->second;
    layer.macs += hir::mac_count(graph, node);
    if (const auto& input = graph[node.inputs[0]].quantizer; input && (is_new || hir::mac_count(graph, node) > 0))
      layer.input_bits = input->bits;
    for (const hir::Weights* weights : hir::weights_of(node.op)) {
      layer.weights += weights->values.numel();
      layer.weight_bits = std::max(layer.weight_bits, weights->grid->bits);
    }
    if (const hir::Value& table = graph[node.inputs[0]];
        node.as<hir::Gather>() != nullptr && table.is_constant() && table.quantizer) {
      layer.weights += table.constant.numel();
      layer.weight_bits = table.quantizer->bits;
    }
  }
  return layers;
}

std::vector<LayerReport> report_inputs(const hir::Graph& graph) {
  std::vector<LayerReport> inputs;
  inputs.reserve(graph.inputs.size());
  for (const hir::Input& input : graph.inputs) {
    const hir::Value& value = graph[input.value];
    inputs.push_back(
        {.id = input.name, .op = "Input", .values = {input.value}, .shape = value.shape, .quantizer = value.quantizer});
  }
  return inputs;
}

void add_costs(std::vector<LayerReport>& layers, const lir::Program& program, const c::Cost& cost) {
  if (layers.empty()) return;
  std::map<std::string_view, LayerReport*> by_id;
  for (LayerReport& layer : layers) by_id[layer.id] = &layer;
  // A copy made for a reshape counts for the layer before it.
  LayerReport* layer = layers.data();
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    if (const auto found = by_id.find(program.nodes[i].layer); found != by_id.end()) layer = found->second;
    layer->cost.cycles += cost.nodes[i].cycles;
    layer->cost.flash_bytes += cost.nodes[i].flash_bytes;
    layer->cost.live_ram_bytes = std::max(layer->cost.live_ram_bytes, cost.nodes[i].live_ram_bytes);
  }
}

std::string blame(std::vector<LayerReport> layers) {
  std::ranges::stable_sort(layers, std::greater(), [](const LayerReport& layer) { return layer.error.total(); });
  layers.resize(std::min<size_t>(layers.size(), 3));
  std::vector<std::string> parts;
  parts.reserve(layers.size());
  for (const LayerReport& layer : layers) {
    parts.push_back(fmt::format("{} ({:.0f} % of the error)", layer.id, 100 * layer.error.total()));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace itc
