// run-float MODEL SAMPLES OUT.npz imports a model and runs its graph in float, so that tests can compare the import
// alone with PyTorch. It writes the inputs as they were read too, and prints the graph's nodes.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "frontend/import.hpp"
#include "frontend/sample_files.hpp"
#include "ir/error.hpp"
#include "ir/hir/evaluate.hpp"

namespace {

using namespace itc;

void print_nodes(const hir::Graph& graph) {
  for (const hir::Node& node : graph.nodes) {
    fmt::print("{} {}", hir::name_of(node.op), graph[node.outputs[0]].shape);
    for (const hir::Weights* weights : hir::weights_of(node.op)) {
      if (weights->grid)
        fmt::print(" grid {} {} {}", weights->grid->min, weights->grid->max, weights->grid->scales.size());
    }
    if (const auto* op = node.as<hir::Requantize>())
      fmt::print(" trained {} {} {}", op->trained->min, op->trained->max, op->trained->zero_point);
    fmt::print("\n");
  }
}

void run(const char* model, const char* data, const char* out) {
  hir::Graph graph = frontend::import_model(model, {.samples = data});
  print_nodes(graph);
  std::vector<frontend::InputSpec> specs;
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
  for (size_t i = 0; i < inputs.size(); ++i) arrays.emplace_back(fmt::format("input{}", i), inputs[i]);
  if (samples.labels.defined()) arrays.emplace_back("label", samples.labels);
  frontend::write_npz(out, arrays);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw UserError("usage: run-float MODEL SAMPLES OUT.npz");
  at::set_num_threads(1);
  run(words[1], words[2], words[3]);
} catch (const UserError& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
