#include "export/c/order.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace itc::c {
namespace {

/// Tracks the bytes of the tensors that are still needed while nodes run.
class LiveBytes {
 public:
  explicit LiveBytes(const lir::Program& program) : program_(program) {
    const std::vector<bool> results = find_results(program);
    readers_.assign(results.begin(), results.end());
    for (const lir::Node& node : program.nodes) {
      for (const lir::TensorId input : node.inputs) ++readers_[input];
    }
  }

  [[nodiscard]] int64_t growth(const lir::Node& node) const { return written(node) - freed(node); }
  /// The peak, and then the sum over all steps: what is free beside the peak is room for faster kernels' scratch.
  [[nodiscard]] std::pair<int64_t, int64_t> demand() const { return {peak_, total_}; }

  void run(const lir::Node& node) {
    peak_ = std::max(peak_, live_ + written(node));
    total_ += live_ + written(node);
    live_ += growth(node);
    for (const lir::TensorId input : node.inputs) --readers_[input];
  }

 private:
  [[nodiscard]] int64_t written(const lir::Node& node) const {
    int64_t bytes = 0;
    for (const lir::TensorId output : node.outputs) bytes += program_.tensors[output].bytes();
    return bytes;
  }

  [[nodiscard]] int64_t freed(const lir::Node& node) const {
    const std::multiset<lir::TensorId> inputs(node.inputs.begin(), node.inputs.end());
    int64_t bytes = 0;
    for (auto input = inputs.begin(); input != inputs.end(); input = inputs.upper_bound(*input)) {
      const lir::Tensor& tensor = program_.tensors[*input];
      if (!tensor.is_constant() && readers_[*input] == inputs.count(*input)) bytes += tensor.bytes();
    }
    return bytes;
  }

  const lir::Program& program_;
  std::vector<size_t> readers_;
  int64_t live_ = 0;
  int64_t peak_ = 0;
  int64_t total_ = 0;
};

/// Always runs the ready node that adds the fewest bytes, among the first few.
std::vector<size_t> greedy_order(const lir::Program& program) {
  constexpr int kCandidates = 16;
  std::vector<bool> is_computed(program.tensors.size());
  std::vector<std::vector<size_t>> readers(program.tensors.size());
  std::vector<int> missing(program.nodes.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < program.nodes.size(); ++i) {
    for (const lir::TensorId input : program.nodes[i].inputs) {
      readers[input].push_back(i);
      missing[i] += is_computed[input] ? 1 : 0;
    }
    for (const lir::TensorId output : program.nodes[i].outputs) is_computed[output] = true;
    if (missing[i] == 0) ready.insert(i);
  }
  LiveBytes live(program);
  std::vector<size_t> order;
  while (!ready.empty()) {
    const size_t next = std::ranges::min(ready | std::views::take(kCandidates), {},
                                         [&](size_t i) { return live.growth(program.nodes[i]); });
    ready.erase(next);
    order.push_back(next);
    live.run(program.nodes[next]);
    for (const lir::TensorId output : program.nodes[next].outputs) {
      for (const size_t reader : readers[output]) {
        if (--missing[reader] == 0) ready.insert(reader);
      }
    }
  }
  return order;
}

std::pair<int64_t, int64_t> demand_of(const lir::Program& program, const std::vector<size_t>& order) {
  LiveBytes live(program);
  for (const size_t i : order) live.run(program.nodes[i]);
  return live.demand();
}

}  // namespace

std::vector<size_t> order_nodes(const lir::Program& program) {
  std::vector<size_t> given(program.nodes.size());
  std::iota(given.begin(), given.end(), 0);
  std::vector<size_t> greedy = greedy_order(program);
  return demand_of(program, greedy) < demand_of(program, given) ? std::move(greedy) : std::move(given);
}

std::vector<bool> find_results(const lir::Program& program) {
  std::vector<bool> results(program.tensors.size());
  for (const lir::Port& port : program.outputs) {
    results[port.tensor] = true;
    if (port.length) results[*port.length] = true;
  }
  return results;
}

}  // namespace itc::c
