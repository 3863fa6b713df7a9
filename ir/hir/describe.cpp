#include "ir/hir/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ir/overloaded.hpp"

namespace itc::hir {
namespace {

using Json = nlohmann::ordered_json;

/// A layer with the values that cross its boundary. Constants are its own.
struct Listed {
  const Layer* layer = nullptr;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

struct Listing {
  std::vector<Listed> layers;
  std::vector<std::string> names;  ///< Of the values that cross a boundary.
};

Listing list_layers(const Graph& graph) {
  const Edges edges(graph);
  Listing listing{.names = std::vector<std::string>(graph.values.size())};
  for (const Input& input : graph.inputs) listing.names[input.value] = input.name;
  std::vector<int> places(graph.layers.size(), -1);
  std::vector<LayerId> last_read_by(graph.values.size(), -1);
  for (const Node& node : graph.nodes) {
    if (places[node.layer] < 0) {
      places[node.layer] = static_cast<int>(listing.layers.size());
      listing.layers.push_back({&graph.layers[node.layer]});
    }
    Listed& listed = listing.layers[places[node.layer]];
    const auto is_outside = [&](int position) { return graph.nodes[position].layer != node.layer; };
    for (const ValueId id : node.inputs) {
      const bool enters = !graph[id].is_constant() && (!edges.writer[id] || is_outside(*edges.writer[id]));
      if (enters && std::exchange(last_read_by[id], node.layer) != node.layer) listed.inputs.push_back(id);
    }
    for (const ValueId id : node.outputs) {
      if (!edges.is_output[id] && std::ranges::none_of(edges.readers[id], is_outside)) continue;
      listing.names[id] = fmt::format("{}:{}", listed.layer->id, listed.outputs.size());
      listed.outputs.push_back(id);
    }
  }
  for (const Output& output : graph.outputs) {
    if (graph[output.value].is_constant()) listing.names[output.value] = "constant";
  }
  return listing;
}

std::string type_name(at::ScalarType type) { return std::string(c10::getDtypeNames(type).first); }

Json params_of(const Layer& layer) {
  Json params = Json::object();
  for (const auto& [name, param] : layer.params) {
    params[name] = std::visit(
        Overloaded{[](std::monostate) { return Json(); }, [](const auto& value) { return Json(value); }}, param);
  }
  return params;
}

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

/// A name from the file, with its control characters escaped for the terminal.
std::string printable(const std::string& name) {
  const bool is_plain = std::ranges::none_of(name, [](unsigned char c) { return c < ' ' || c == 0x7f; });
  return is_plain ? name : fmt::format("{:?}", name);
}

}  // namespace

std::string describe_as_json(const Graph& graph) {
  const Listing listing = list_layers(graph);
  const auto tensor = [&](ValueId id, at::ScalarType type) {
    return Json{{"name", listing.names[id]}, {"dtype", type_name(type)}, {"shape", graph[id].shape}};
  };
  const auto tensors = [&](const std::vector<ValueId>& ids) {
    Json list = Json::array();
    for (const ValueId id : ids) list.push_back(tensor(id, graph[id].type));
    return list;
  };
  Json inputs = Json::array();
  for (const Input& input : graph.inputs) inputs.push_back(tensor(input.value, input.declared_type));
  Json outputs = Json::array();
  for (const Output& output : graph.outputs) {
    outputs.push_back(tensor(output.value, graph[output.value].type));
    if (output.length) outputs.back()["length"] = listing.names[*output.length];
  }
  Json nodes = Json::array();
  for (const auto& [layer, reads, writes] : listing.layers) {
    nodes.push_back({{"id", layer->id},
                     {"op", layer->op},
                     {"name", layer->name},
                     {"params", params_of(*layer)},
                     {"inputs", tensors(reads)},
                     {"outputs", tensors(writes)}});
  }
  const Json block = {{"id", "main"}, {"type", "graph"}, {"nodes", std::move(nodes)}, {"metadata", Json::object()}};
  return dump({{"version", "itc-v0.1"},
               {"kind", "model"},
               {"name", graph.name},
               {"framework", "pytorch"},
               {"inputs", inputs},
               {"outputs", outputs},
               {"blocks", Json::array({block})},
               {"metadata", {{"layers", listing.layers.size()}}}},
              2) +
         '\n';
}

std::string describe_as_text(const Graph& graph) {
  const Listing listing = list_layers(graph);
  const auto joined = [](const std::vector<ValueId>& ids, const auto& show) {
    return fmt::format("{}", fmt::join(ids | std::views::transform(show), ", "));
  };
  const auto shape = [&](ValueId id) { return fmt::format("{}", graph[id].shape); };
  const auto source = [&](ValueId id) {
    const std::string& name = listing.names[id];
    return printable(name.ends_with(":0") ? name.substr(0, name.size() - 2) : name);
  };
  std::vector<std::array<std::string, 5>> rows = {{"Layer", "Operator", "Shape", "Reads", "Parameters"}};
  for (const Input& input : graph.inputs)
    rows.push_back({printable(input.name), "input", shape(input.value), "", type_name(input.declared_type)});
  for (const auto& [layer, reads, writes] : listing.layers) {
    std::string params;
    const Json all = params_of(*layer);
    for (const auto& [name, value] : all.items()) {
      if (!value.is_null()) params += fmt::format("{}={} ", name, dump(value, -1));
    }
    rows.push_back({printable(layer->id), layer->op, joined(writes, shape), joined(reads, source), params});
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const auto& [value, length] = graph.outputs[i];
    rows.push_back({fmt::format("output{}", i), "output", shape(value), source(value),
                    type_name(graph[value].type) + (length ? ", at most this many rows" : "")});
  }
  constexpr size_t kWidestColumn = 48;
  std::array<size_t, 5> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) text += fmt::format("{:{}}  ", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace itc::hir
