// Imports models and runs their graphs in float, so that tests can compare the import alone with PyTorch or ONNX.
// Starting LibTorch takes longer than most imports, so it serves many: each line of input is a JSON list
// [MODEL, SAMPLES, OUT.npz], and each line of output is {"nodes": [...], "layers": ...} or {"error": ...}.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "frontend/import.hpp"
#include "frontend/sample_files.hpp"
#include "ir/error.hpp"
#include "ir/hir/describe.hpp"
#include "ir/hir/evaluate.hpp"

namespace {

using namespace itc;

using Json = nlohmann::json;

Json list_nodes(const hir::Graph& graph) {
  Json nodes = Json::array();
  for (const hir::Node& node : graph.nodes) {
    Json& entry = nodes.emplace_back(Json{{"op", hir::name_of(node.op)}});
    for (const hir::Weights* weights : hir::weights_of(node.op)) {
      if (const auto& grid = weights->grid) entry["trained"] = {grid->scales, grid->min, grid->max};
    }
    if (const auto* op = node.as<hir::Requantize>()) {
      const Quantizer& trained = op->trained.value();
      entry["trained"] = {Json::array({trained.scale}), trained.min - trained.zero_point,
                          trained.max - trained.zero_point};
    }
  }
  return nodes;
}

Json run(const std::string& model, const std::string& data, const std::string& out) {
  hir::Graph graph = frontend::import_model(model, {.samples = data});
  Json reply = {{"nodes", list_nodes(graph)}, {"layers", Json::parse(hir::describe_as_json(graph))}};
  if (data.empty()) return reply;
  std::vector<frontend::InputSpec> specs;
  specs.reserve(graph.inputs.size());
  for (const hir::Input& input : graph.inputs)
    specs.push_back({input.name, graph[input.value].type, graph[input.value].shape});
  const hir::Samples samples = frontend::open_samples(data, specs);
  const hir::Tensors inputs = samples.read(0, samples.count);

  const size_t count = graph.outputs.size();
  for (size_t i = 0; i < count; ++i)
    graph.outputs.push_back({graph.outputs[i].length.value_or(graph.outputs[i].value)});
  const hir::Tensors outputs = hir::run(graph, inputs);
  std::vector<std::pair<std::string, at::Tensor>> arrays;
  for (size_t i = 0; i < count; ++i) {
    hir::Tensors pieces = outputs[i].unbind();
    for (size_t k = 0; k < pieces.size() && graph.outputs[i].length; ++k)
      pieces[k] = pieces[k].slice(0, 0, outputs[count + i][k].item<int64_t>());
    arrays.emplace_back(fmt::format("output{}", i), at::cat(at::atleast_1d(pieces)));
  }
  frontend::write_npz(out, arrays);
  return reply;
}

}  // namespace

int main() {
  at::set_num_threads(1);
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    Json reply;
    try {
      reply = run(request.at(0), request.at(1), request.at(2));
    } catch (const UserError& error) {
      reply = {{"error", error.what()}};
    } catch (const std::exception& error) {
      reply = {{"bug", error.what()}};
    }
    std::cout << reply.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }
}
