#include "quant/tuning/tune.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <random>

#include "ir/hir/batches.hpp"
#include "quant/tuning/trainable.hpp"
#include "quant/tuning/variations.hpp"

namespace itc::quant {
namespace {

using at::Tensor;
using hir::Tensors;

constexpr int64_t kShares = 2;

/// How many steps of how many samples per share a budget buys (see hir::sample_cost).
struct Schedule {
  Schedule(const hir::Graph& graph, double budget, int most_steps) {
    const double samples = budget / hir::sample_cost(graph) / kShares;
    share = static_cast<int64_t>(std::clamp(samples / 400, 1.0, 16.0));
    steps = static_cast<int>(std::clamp<double>(samples / static_cast<double>(share), 20, most_steps));
  }

  int64_t share;
  int steps;
};

Tensor random_rows(int64_t count, int64_t of, std::mt19937_64& random) {
  std::vector<int64_t> rows(count);
  for (int64_t& row : rows) row = static_cast<int64_t>(random() % of);
  return at::tensor(rows);
}

bool has_class_labels(const hir::Graph& graph, const hir::Samples& samples) {
  const hir::Value& output = graph[graph.outputs[0].value];
  return samples.labels.defined() && graph.outputs.size() == 1 && output.type == at::kFloat && output.rank() == 2 &&
         samples.labels.numel() == samples.count * output.shape[0] && samples.labels.min().item<int64_t>() >= 0 &&
         samples.labels.min().item<int64_t>() < samples.labels.max().item<int64_t>() &&
         samples.labels.max().item<int64_t>() < output.shape[1];
}

}  // namespace

Quantized tune_model(Quantized model, const std::vector<Group>& groups, const hir::Samples& samples,
                     const Fidelity& fidelity, const Options& options) {
  constexpr double kMostElements = 1e8;
  double sample_elements = 0;
  for (const hir::Input& input : model.graph.inputs)
    sample_elements += static_cast<double>(element_count(model.graph[input.value].shape));
  const hir::Samples pool =
      hir::spread(samples, static_cast<int64_t>(std::clamp(kMostElements / sample_elements, 8.0, 4096.0)));
  const Tensors inputs = pool.read(0, pool.count);
  const bool uses_labels = has_class_labels(model.graph, pool);
  const Schedule schedule(model.graph, 3e12, 2000);
  Trainable trainable(model.graph, groups, options, schedule.steps);
  // Labels count for as much as the error that is left, so that they choose among models that are about as close.
  const double label_weight = uses_labels ? fidelity.distance(model.graph) / 2 : 0;
  Progress progress("tuning the model", schedule.steps);
  for (int step = 0; step < schedule.steps; ++step, progress.advance()) {
    trainable.step(kShares, [&](const hir::Graph& graph, const hir::Hook& round, int64_t share) {
      std::mt19937_64 random(step * kShares + share);
      const Tensor rows = random_rows(schedule.share, pool.count, random);
      const bool is_labelled = uses_labels && share == 0;
      Tensors batch;
      for (const Tensor& input : inputs)
        batch.push_back(is_labelled ? input.index({rows}) : varied(input.index({rows}), random));
      Tensor logits;
      const Tensors got = fidelity.judged(graph, batch, [&](hir::ValueId id, const Tensor& x) {
        return id == graph.outputs[0].value ? logits = round(id, x) : round(id, x);
      });
      const Tensors expected = fidelity.judged(model.reference, batch);
      Tensor loss = at::zeros({});
      for (size_t i = 0; i < got.size(); ++i) loss = loss + (got[i] - expected[i]).square().sum() / schedule.share;
      if (is_labelled)
        loss = loss + label_weight * at::cross_entropy_loss(logits.flatten(0, 1), pool.labels.index({rows}).flatten());
      return loss;
    });
  }
  model.graph = trainable.result();
  return model;
}

}  // namespace itc::quant
