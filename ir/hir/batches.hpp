#pragma once

// Spreading samples over the cores so that results do not depend on how many there are.

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "ir/hir/evaluate.hpp"
#include "ir/hir/samples.hpp"
#include "ir/progress.hpp"

namespace itc::hir {

/// The multiply-accumulates of one node for one sample.
[[nodiscard]] int64_t mac_count(const Graph& graph, const Node& node);

/// The time that one sample takes in float, in the time of one multiply-accumulate.
[[nodiscard]] double sample_cost(const Graph& graph);

/// How many samples to run at once, so that tensors stay in cache.
[[nodiscard]] int64_t batch_size(const Graph& graph);

/// The same for a backward pass, which holds all tensors at once.
[[nodiscard]] int64_t backward_batch_size(const Graph& graph);

/// `count` evenly spaced samples, or all if there are no more.
[[nodiscard]] Samples spread(const Samples& samples, int64_t count);

/// As many evenly spaced samples as cost `budget` (see sample_cost), but from `least` to `most`.
[[nodiscard]] Samples affordable(const Graph& graph, const Samples& samples, double budget, int64_t least,
                                 int64_t most);

/// The samples at the given positions.
[[nodiscard]] Samples pick(const Samples& samples, std::vector<int64_t> positions);

/// parallel_for for tasks that call LibTorch, which must not split sums over threads of its own.
void parallel_tensor_work(int64_t count, const std::function<void(int64_t)>& task);

/// Calls `measure(inputs, first sample)` for each batch on all cores, and `merge` on the results in their order.
template <class Measure, class Merge>
void reduce_batches(const std::string& activity, int64_t largest_batch, const Samples& samples, const Measure& measure,
                    const Merge& merge) {
  const int64_t size = std::min(largest_batch, (samples.count + 1) / 2);
  std::map<int64_t, std::invoke_result_t<Measure, Tensors, int64_t>> waiting;
  std::mutex mutex;
  int64_t next = 0;
  Progress progress(activity, samples.count);
  parallel_tensor_work((samples.count + size - 1) / size, [&](int64_t batch) {
    const int64_t begin = batch * size;
    const int64_t end = std::min(begin + size, samples.count);
    auto result = measure(samples.read(begin, end), begin);
    const std::scoped_lock lock(mutex);
    waiting.emplace(batch, std::move(result));
    while (auto ready = waiting.extract(next)) {
      merge(std::move(ready.mapped()));
      ++next;
    }
    progress.advance(end - begin);
  });
}

}  // namespace itc::hir
