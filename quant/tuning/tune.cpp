#include "quant/tuning/tune.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <random>

#include "ir/hir/batches.hpp"
#include "quant/tunable.hpp"
#include "quant/tuning/trainable.hpp"
#include "quant/wavefront.hpp"
#include "quant/weights/fit.hpp"

namespace itc::quant {
namespace {

using at::Tensor;
using hir::Tensors;

constexpr int64_t kShares = 2;

/// How many steps of how many samples per share a budget buys (see hir::sample_cost).
struct Schedule {
  Schedule(const hir::Graph& graph, double budget, int most_steps) {
    const double samples = budget / hir::sample_cost(graph) / kShares;
    share = static_cast<int64_t>(std::clamp(samples / 200, 1.0, 16.0));
    steps = static_cast<int>(std::clamp<double>(samples / static_cast<double>(share), 20, most_steps));
  }

  int64_t share;
  int steps;
};

/// A run of nodes that only one value enters and one leaves, apart from constants and the model's inputs.
struct Block {
  int begin = 0;
  int end = 0;
};

std::vector<Block> find_blocks(const hir::Graph& graph) {
  const hir::Edges edges(graph);
  std::vector<Block> blocks;
  int begin = 0;
  int layers = 0;
  int needed_until = 0;
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    const hir::Node& node = graph.nodes[position];
    layers += static_cast<int>(!hir::weights_of(node.op).empty());
    if (needed_until <= position && layers >= 2 && graph[node.outputs[0]].type == at::kFloat) {
      blocks.push_back({std::exchange(begin, position + 1), position + 1});
      layers = 0;
    }
    for (const hir::ValueId id : node.outputs) {
      // Masks are made once and read by every block.
      if (graph[id].type == at::kFloat && !edges.readers[id].empty())
        needed_until = std::max(needed_until, edges.readers[id].back());
    }
  }
  return blocks;
}

/// The block as a graph of its own, whose output is that of its last node.
hir::Graph cut_out(const hir::Graph& graph, const Block& block) {
  hir::Graph part = graph;
  part.nodes.assign(graph.nodes.begin() + block.begin, graph.nodes.begin() + block.end);
  part.outputs = {{part.nodes.back().outputs[0]}};
  part.inputs.clear();
  part.tidy();
  const hir::Edges edges(part);
  for (hir::ValueId id = 0; id < std::ssize(part.values); ++id) {
    if (!edges.writer[id] && !edges.readers[id].empty() && !part[id].is_constant())
      part.inputs.push_back({.value = id});
  }
  return part;
}

Tensor random_rows(int64_t count, int64_t of, std::mt19937_64& random) {
  std::vector<int64_t> rows(count);
  for (int64_t& row : rows) row = static_cast<int64_t>(random() % of);
  return at::tensor(rows);
}

/// New inputs for the float model to teach on, so that a few hundred samples are not learnt by heart: each is shifted
/// along its spatial axes and, in part, replaced by a piece of another.
Tensor varied(const Tensor& samples, std::mt19937_64& random) {
  if (!samples.is_floating_point()) return samples;
  const Tensor result = samples.clone();
  const int64_t first_spatial = samples.dim() >= 4 ? 2 : samples.dim() - 2;
  for (int64_t i = 0; i < samples.size(0); ++i) {
    Tensor sample = result[i];
    Tensor other = samples[(i + 1) % samples.size(0)];
    for (int64_t axis = first_spatial; axis < sample.dim() && samples.dim() >= 4; ++axis) {
      // A short axis is more likely to list features than places.
      const int64_t reach = sample.size(axis) / 16 * 2;
      sample.copy_(sample.roll(static_cast<int64_t>(random() % (2 * reach + 1)) - reach, axis));
    }
    if (random() % 2 == 0 || sample.dim() == 0) continue;
    for (int64_t axis = first_spatial; axis < sample.dim(); ++axis) {
      const int64_t size = 1 + static_cast<int64_t>(random() % sample.size(axis));
      const auto start = static_cast<int64_t>(random() % (sample.size(axis) - size + 1));
      sample = sample.narrow(axis, start, size);
      other = other.narrow(axis, start, size);
    }
    sample.copy_(other);
  }
  return result;
}

bool has_class_labels(const hir::Graph& graph, const hir::Samples& samples) {
  const hir::Value& output = graph[graph.outputs[0].value];
  return samples.labels.defined() && graph.outputs.size() == 1 && output.type == at::kFloat && output.rank() == 2 &&
         samples.labels.numel() == samples.count * output.shape[0] && samples.labels.min().item<int64_t>() >= 0 &&
         samples.labels.min().item<int64_t>() < samples.labels.max().item<int64_t>() &&
         samples.labels.max().item<int64_t>() < output.shape[1];
}

}  // namespace

Quantized tune_blocks(Quantized model, const std::vector<Group>& groups, const hir::Samples& samples,
                      const Options& options) {
  const hir::Samples reservoir = reservoir_of(model.graph, samples);
  const Schedule schedule(model.graph, tunable("BBUDGET", 3e11), 300);
  const std::vector<Block> blocks = find_blocks(model.graph);
  Wavefront exact(model.reference, reservoir);
  Wavefront rounded(model.graph, reservoir);
  Progress progress("tuning blocks", std::ssize(blocks) * schedule.steps);
  for (const Block& block : blocks) {
    const hir::Graph part = cut_out(model.graph, block);
    if (part.inputs.empty()) continue;
    rounded.advance_to(block.begin);
    exact.advance_to(block.end);
    Tensors inputs;
    for (const hir::Input& input : part.inputs) inputs.push_back(at::cat(rounded[input.value]));
    const Tensor expected = at::cat(exact[part.outputs[0].value]).nan_to_num_(0, 0, 0);
    const double unit = part[part.outputs[0].value].quantizer->scale;
    Trainable trainable(part, model.reference, groups, options, schedule.steps, tunable("BLOCKRATE", 1));
    for (int step = 0; step < schedule.steps; ++step, progress.advance()) {
      trainable.step(kShares, [&](const hir::Graph& graph, const hir::Hook& round, int64_t share) {
        std::mt19937_64 random(step * kShares + share);
        const Tensor rows = random_rows(schedule.share, reservoir.count, random);
        Tensors batch;
        for (const Tensor& input : inputs) batch.push_back(input.index({rows}));
        return at::mse_loss(hir::run(graph, batch, round)[0], expected.index({rows})) / (unit * unit);
      });
    }
    trainable.store(model.graph);
  }
  return model;
}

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
  const Schedule schedule(model.graph, tunable("MBUDGET", 1e12), tunable("MSTEPS", 1000));
  Trainable trainable(model.graph, model.reference, groups, options, schedule.steps, tunable("MODELRATE", 1));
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
        batch.push_back(is_labelled || !tunable("VARY", 1) ? input.index({rows}) : varied(input.index({rows}), random));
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
  trainable.store(model.graph);
  return model;
}

}  // namespace itc::quant
