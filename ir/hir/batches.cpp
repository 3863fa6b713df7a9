#include "ir/hir/batches.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <algorithm>

#include "ir/parallel.hpp"

namespace itc::hir {
namespace {

int64_t samples_in_cache(const Graph& graph, int64_t elements_of_a_sample) {
  constexpr int64_t kElementsInCache = 200'000;
  constexpr int64_t kLargestBatch = 32;
  int64_t largest_weights = 1;
  for (const Node& node : graph.nodes) {
    for (const Weights* weights : weights_of(node.op)) {
      largest_weights = std::max(largest_weights, weights->values.numel());
    }
  }
  // Weights that leave the cache anyway are better shared among more samples.
  return std::clamp<int64_t>(std::max(kElementsInCache, largest_weights / 2) / elements_of_a_sample, 1, kLargestBatch);
}

}  // namespace

int64_t mac_count(const Graph& graph, const Node& node) {
  const Shape& shape = graph[node.outputs[0]].shape;
  if (node.as<MatMul>() != nullptr) return element_count(shape) * graph[node.inputs[0]].shape.back();
  int64_t macs = 0;
  for (const Weights* weights : weights_of(node.op)) {
    macs += element_count(shape) / shape[node.as<Conv>() != nullptr ? 1 : shape.size() - 1] * weights->values.numel();
  }
  return macs;
}

double sample_cost(const Graph& graph) {
  constexpr int64_t kCostOfAnElement = 40;
  int64_t cost = 1;
  for (const Node& node : graph.nodes) {
    cost += mac_count(graph, node) + kCostOfAnElement * element_count(graph[node.outputs[0]].shape);
  }
  return static_cast<double>(cost);
}

int64_t batch_size(const Graph& graph) {
  int64_t largest = 1;
  for (const Node& node : graph.nodes) largest = std::max(largest, element_count(graph[node.outputs[0]].shape));
  return samples_in_cache(graph, largest);
}

int64_t backward_batch_size(const Graph& graph) {
  int64_t all = 1;
  for (const Node& node : graph.nodes) all += element_count(graph[node.outputs[0]].shape);
  return samples_in_cache(graph, all);
}

Samples pick(const Samples& samples, std::vector<int64_t> positions) {
  const int64_t count = std::ssize(positions);
  at::Tensor labels = samples.labels.defined() ? samples.labels.index_select(0, at::tensor(positions)) : at::Tensor();
  auto read = [all = samples.read, positions = std::move(positions)](int64_t begin, int64_t end) {
    std::vector<Tensors> pieces;
    for (int64_t first = begin, last = begin; first < end; first = ++last) {
      while (last + 1 < end && positions[last + 1] == positions[last] + 1) ++last;
      const Tensors run = all(positions[first], positions[last] + 1);
      pieces.resize(run.size());
      for (size_t input = 0; input < run.size(); ++input) pieces[input].push_back(run[input]);
    }
    Tensors batch;
    for (const Tensors& piece : pieces) batch.push_back(at::cat(piece));
    return batch;
  };
  return {count, std::move(read), std::move(labels)};
}

Samples spread(const Samples& samples, int64_t count) {
  if (count >= samples.count) return samples;
  std::vector<int64_t> positions(count);
  for (int64_t i = 0; i < count; ++i) positions[i] = i * samples.count / count;
  return pick(samples, std::move(positions));
}

Samples affordable(const Graph& graph, const Samples& samples, double budget, int64_t least, int64_t most) {
  return spread(samples, static_cast<int64_t>(std::clamp<double>(budget / sample_cost(graph), least, most)));
}

void parallel_tensor_work(int64_t count, const std::function<void(int64_t)>& task) {
  static std::once_flag once;
  std::call_once(once, at::set_num_threads, 1);
  parallel_for(count, [&](int64_t index) {
    at::init_num_threads();
    task(index);
  });
}

}  // namespace itc::hir
