#include "driver/layer_reports.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "ir/hir/batches.hpp"

namespace itc {
namespace {

/// Above this a tensor counts as clean, so that what follows an exact input is not blamed for an infinite loss.
constexpr double kCleanSqnr = 40;

bool only_renames(const hir::Node& node) { return node.as<hir::Reshape>() != nullptr && node.clamp == hir::Clamp{}; }

}  // namespace

std::vector<LayerReport> report_layers(const hir::Graph& graph, const std::map<hir::ValueId, double>& sqnr) {
  std::vector<LayerReport> layers;
  std::map<hir::LayerId, size_t> rows;
  std::vector<std::string> origin(graph.values.size());
  std::vector<double> quality(graph.values.size(), kCleanSqnr);
  for (const hir::Input& input : graph.inputs) origin[input.value] = input.name;
  for (const hir::Node& node : graph.nodes) {
    const hir::ValueId output = node.outputs[0];
    double incoming = kCleanSqnr;
    for (const hir::ValueId id : node.inputs) incoming = std::min(incoming, quality[id]);
    const auto measured = sqnr.find(output);
    quality[output] = measured != sqnr.end() ? std::min(measured->second, kCleanSqnr) : incoming;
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
    layer.shape = graph[output].shape;
    layer.quantizer = graph[output].quantizer;
    if (measured != sqnr.end()) layer.sqnr = measured->second;
    layer.sqnr_lost += incoming - quality[output];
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
  std::ranges::stable_sort(layers, std::greater(), &LayerReport::sqnr_lost);
  layers.resize(std::min<size_t>(layers.size(), 3));
  std::vector<std::string> parts;
  parts.reserve(layers.size());
  for (const LayerReport& layer : layers) parts.push_back(fmt::format("{} ({:.1f} dB)", layer.id, layer.sqnr_lost));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace itc
