#include "quant/wavefront.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ir/hir/batches.hpp"
#include "quant/fidelity.hpp"

namespace itc::quant {

Wavefront::Wavefront(const hir::Graph& graph, const hir::Samples& reservoir)
    : graph_(graph), edges_(graph), round_(rounding_hook(graph)), live_(graph.values.size()) {
  add(reservoir);
}

void Wavefront::add(const hir::Samples& samples) {
  const int64_t known = batches_;
  hir::reduce_batches(
      "reading the samples", hir::batch_size(graph_), samples,
      [&](hir::Tensors inputs, int64_t) {
        for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = round_(graph_.inputs[i].value, inputs[i]);
        return inputs;
      },
      [&](const hir::Tensors& inputs) {
        for (size_t i = 0; i < inputs.size(); ++i) live_[graph_.inputs[i].value].push_back(inputs[i]);
        ++batches_;
      });
  run(known, 0, position_);
}

void Wavefront::advance_to(int position) {
  if (position > position_) run(0, std::exchange(position_, position), position);
}

void Wavefront::run(int64_t first_batch, int begin, int end) {
  for (int p = begin; p < end; ++p) {
    for (const hir::ValueId id : graph_.nodes[p].outputs) live_[id].resize(batches_);
    for (const hir::ValueId id : graph_.nodes[p].inputs) {
      if (graph_[id].is_constant()) live_[id].assign(batches_, round_(id, graph_[id].constant.unsqueeze(0)));
    }
  }
  hir::parallel_tensor_work(batches_ - first_batch, [&](int64_t index) {
    const int64_t batch = first_batch + index;
    for (int p = begin; p < end; ++p) {
      const hir::Node& node = graph_.nodes[p];
      hir::Tensors operands;
      for (const hir::ValueId id : node.inputs) operands.push_back(live_[id][batch]);
      const hir::Tensors results = hir::evaluate(node, operands);
      for (size_t i = 0; i < results.size(); ++i) live_[node.outputs[i]][batch] = round_(node.outputs[i], results[i]);
      for (const hir::ValueId id : node.inputs) {
        if (edges_.readers[id].back() == p && !edges_.is_output[id]) live_[id][batch].reset();
      }
    }
  });
}

int64_t Wavefront::capacity(const hir::Graph& graph, double bytes, int from) {
  const hir::Edges edges(graph);
  const auto size = [&](hir::ValueId id) { return graph[id].is_constant() ? 0 : element_count(graph[id].shape); };
  int64_t live = 0;
  for (const hir::Input& input : graph.inputs) live += size(input.value);
  int64_t peak = live;
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    const hir::Node& node = graph.nodes[position];
    for (const hir::ValueId id : node.outputs) live += size(id);
    for (const hir::ValueId id : std::set(node.inputs.begin(), node.inputs.end())) {
      if (edges.readers[id].back() == position && !edges.is_output[id]) live -= size(id);
    }
    peak = position < from ? live : std::max(peak, live);
  }
  return static_cast<int64_t>(bytes / sizeof(float) / static_cast<double>(std::max<int64_t>(peak, 1)));
}

}  // namespace itc::quant
