#include <ATen/ATen.h>

#include <limits>

#include "fuzz/oracles/oracles.hpp"
#include "fuzz/random.hpp"
#include "fuzz/trial.hpp"

namespace itc::fuzz {
namespace {

double magnitude(const at::Tensor& x) {
  return x.numel() == 0 ? 0 : x.to(at::kFloat).nan_to_num(0, 0, 0).abs().max().item<double>();
}

/// How far an output moves when every value is disturbed by somewhat more than float32's rounding. A model that
/// compares, rounds or divides by next to nothing can move by any amount.
double sensitivity(const Model& model, int64_t sample, Ref output) {
  constexpr double kDisturbance = 4e-6;
  constexpr int kRuns = 16;
  Random random(0);
  double largest = 0;
  for (int run = 0; run < kRuns; ++run) {
    std::vector<at::Tensor> results(model.values.size());
    const auto disturbed = [&](const at::Tensor& x) {
      if (!x.is_floating_point()) return x;
      return x.clone().add_(random.uniform(x.sizes().vec(), -kDisturbance, kDisturbance), magnitude(x));
    };
    const auto read = [&](Ref ref) {
      return results[ref.id].defined() ? results[ref.id] : disturbed(model[ref].samples[sample]);
    };
    for (const Call& call : model.calls) {
      const std::vector<at::Tensor> tensors = execute(model, call, read);
      for (size_t k = 0; k < tensors.size(); ++k) results[call.results[k].id] = disturbed(tensors[k]);
    }
    largest = std::max(largest, distance(results[output.id], model[output].samples[sample]));
  }
  return largest;
}

/// One output for a whole batch, from that of each row.
at::Tensor joined(std::span<const hir::Tensors> rows, size_t output, at::IntArrayRef shape) {
  hir::Tensors parts;
  for (const hir::Tensors& row : rows) parts.push_back(row[output]);
  const int64_t axis = std::ranges::mismatch(shape, parts.front().sizes()).in1 - shape.begin();
  return axis < parts.front().dim() ? at::cat(parts, axis) : parts.front();
}

}  // namespace

double distance(const at::Tensor& a, const at::Tensor& b) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (a.sizes() != b.sizes()) return kInfinity;
  return a.numel() == 0
             ? 0
             : (a.to(at::kDouble) - b.to(at::kDouble)).abs().nan_to_num(kInfinity, kInfinity).max().item<double>();
}

std::vector<hir::Tensors> run_graph(const hir::Graph& graph, const hir::Tensors& samples, const hir::Hook& hook) {
  std::map<hir::ValueId, at::Tensor> lengths;
  for (const hir::Output& output : graph.outputs) {
    if (output.length) lengths.try_emplace(*output.length);
  }
  const hir::Tensors outputs = hir::run(graph, samples, [&](hir::ValueId id, const at::Tensor& x) {
    if (lengths.contains(id)) lengths[id] = x;
    return hook ? hook(id, x) : x;
  });
  std::vector<hir::Tensors> results(samples.front().size(0));
  for (int64_t sample = 0; sample < std::ssize(results); ++sample) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      const at::Tensor whole = outputs[k][sample];
      const std::optional<hir::ValueId> length = graph.outputs[k].length;
      results[sample].push_back(length ? whole.slice(0, 0, lengths[*length][sample].item<int64_t>()) : whole);
    }
  }
  return results;
}

void check_against_libtorch(const hir::Graph& graph, const Model& model) {
  expect(graph.outputs.size() == model.outputs.size(), "the graph has {} outputs", graph.outputs.size());
  const std::vector<hir::Tensors> results = run_graph(graph, samples_of(model, graph));
  const int64_t rows = std::ssize(results) / kSampleCount;
  for (int64_t sample = 0; sample < kSampleCount; ++sample) {
    for (size_t k = 0; k < model.outputs.size(); ++k) {
      const at::Tensor& expected = model[model.outputs[k]].samples[sample];
      const at::Tensor got = joined(std::span(results).subspan(sample * rows, rows), k, expected.sizes());
      expect(got.scalar_type() == hir::value_type(expected.scalar_type()), "output {} has another type", k);
      const double error = distance(got, expected);
      const double tolerance = expected.is_floating_point() ? 1e-4 * magnitude(expected) + 1e-6 : 0;
      if (error <= tolerance) continue;
      expect(error <= tolerance + 4 * sensitivity(model, sample, model.outputs[k]),
             "output {} of sample {} is {:.3g} away from LibTorch's, whose largest element is {:.3g}", k, sample, error,
             magnitude(expected));
    }
  }
}

}  // namespace itc::fuzz
