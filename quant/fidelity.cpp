#include "quant/fidelity.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <set>

#include "ir/hir/batches.hpp"

namespace itc::quant {
namespace {

using hir::Tensors;
using hir::ValueId;

std::vector<ValueId> judged_values(const hir::Graph& graph, const hir::Edges& edges) {
  std::vector<ValueId> found;
  std::vector<ValueId> open;
  std::set<ValueId> seen;
  open.reserve(graph.outputs.size());
  for (const hir::Output& output : graph.outputs) open.push_back(output.value);
  while (!open.empty()) {
    const ValueId id = open.back();
    open.pop_back();
    if (graph[id].is_constant() || !seen.insert(id).second) continue;
    if (graph[id].type == at::kFloat) {
      found.push_back(id);
    } else if (edges.writer[id]) {
      std::ranges::copy(graph.nodes[*edges.writer[id]].inputs, std::back_inserter(open));
    }
  }
  return found;
}

/// For each element of a value, as one sample, the number of the concatenated part that it comes from.
at::Tensor part_numbers(const hir::Graph& graph, const hir::Edges& edges, ValueId id, int64_t& parts) {
  const hir::Node* node = edges.writer[id] ? &graph.nodes[*edges.writer[id]] : nullptr;
  const bool passes_parts =
      node != nullptr && (node->as<hir::Concat>() != nullptr || node->as<hir::Reshape>() != nullptr ||
                          node->as<hir::Permute>() != nullptr);
  if (!passes_parts) return at::full(graph[id].shape, parts++, at::kLong).unsqueeze(0);
  Tensors operands;
  for (const ValueId input : node->inputs) operands.push_back(part_numbers(graph, edges, input, parts));
  return hir::evaluate(node->op, operands)[0];
}

/// The squares of a value that carry information. Logits mean the same with any offset, so a long row's mean has none.
at::Tensor signal_power(const at::Tensor& samples, bool is_one_part) {
  constexpr int64_t kLongRow = 1000;
  const at::Tensor x = samples.to(at::kDouble);
  const bool drops_offset = is_one_part && x.dim() > 1 && x.size(-1) >= kLongRow;
  return (drops_offset ? (x - x.mean(-1, true)).square() + 1e-4 * x.square() : x.square()).mean(0, true);
}

at::Tensor error_weights(const hir::Graph& graph, const hir::Edges& edges, ValueId id, const at::Tensor& samples) {
  int64_t parts = 0;
  const at::Tensor part = part_numbers(graph, edges, id, parts);
  const at::Tensor energy = at::bincount(part.flatten(), signal_power(samples, parts == 1).flatten(), parts);
  const at::Tensor weights = at::where(energy > 0, energy.rsqrt(), 0).to(at::kFloat);
  return parts == 1 ? weights[0] : weights.index({part});
}

}  // namespace

hir::Hook rounding_hook(const hir::Graph& graph) {
  // Data that only moved is on its grid already.
  std::vector<bool> rounded(graph.values.size());
  for (const hir::Node& node : graph.nodes) {
    rounded[node.outputs[0]] = hir::only_moves_data(node.op) && node.as<hir::Pad>() == nullptr &&
                               node.clamp == hir::Clamp{} &&
                               graph[node.outputs[0]].quantizer == graph[node.inputs[0]].quantizer;
  }
  return [&graph, rounded](ValueId id, const at::Tensor& x) {
    const hir::Value& value = graph[id];
    return value.type == at::kFloat && value.quantizer && !rounded[id] ? hir::fake_quantize(x, *value.quantizer) : x;
  };
}

Fidelity::Fidelity(const hir::Graph& reference, hir::Samples samples) : samples_(std::move(samples)) {
  const hir::Edges edges(reference);
  values_ = judged_values(reference, edges);
  std::vector<Tensors> batches(values_.size());
  hir::reduce_batches(
      "running the float model", hir::batch_size(reference), samples_,
      [&](const Tensors& inputs, int64_t) { return unweighted(reference, inputs, {}); },
      [&](const Tensors& results) {
        for (size_t i = 0; i < results.size(); ++i) batches[i].push_back(results[i]);
      });
  for (size_t i = 0; i < values_.size(); ++i) {
    const at::Tensor all = at::cat(std::exchange(batches[i], {}));
    weights_.push_back(error_weights(reference, edges, values_[i], all));
    expected_.push_back(all * weights_.back());
  }
}

Tensors Fidelity::unweighted(const hir::Graph& graph, const Tensors& inputs, const hir::Hook& hook) const {
  Tensors results(values_.size());
  (void)hir::run(graph, inputs, [&](ValueId id, const at::Tensor& x) {
    at::Tensor seen = hook ? hook(id, x) : x;
    if (const auto found = std::ranges::find(values_, id); found != values_.end()) {
      Shape shape = seen.sizes().vec();
      shape[0] = inputs[0].size(0);  // A value that is computed from constants has one sample.
      results[found - values_.begin()] = seen.nan_to_num(0, 0, 0).expand(shape);
    }
    return seen;
  });
  return results;
}

Tensors Fidelity::judged(const hir::Graph& graph, const Tensors& inputs, const hir::Hook& hook) const {
  Tensors results = unweighted(graph, inputs, hook);
  for (size_t i = 0; i < results.size(); ++i) results[i] = results[i] * weights_[i];
  return results;
}

double Fidelity::distance(const hir::Graph& graph) const {
  const hir::Hook hook = rounding_hook(graph);
  double total = 0;
  hir::reduce_batches(
      "measuring the error", hir::batch_size(graph), samples_,
      [&](const Tensors& inputs, int64_t first) {
        double sum = 0;
        const Tensors results = judged(graph, inputs, hook);
        for (size_t i = 0; i < results.size(); ++i) {
          sum += (results[i] - expected_[i].narrow(0, first, results[i].size(0))).square().sum().item<double>();
        }
        return sum;
      },
      [&](double sum) { total += sum; });
  return total / static_cast<double>(samples_.count);
}

}  // namespace itc::quant
