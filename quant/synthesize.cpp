#include "quant/synthesize.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/hir/batches.hpp"
#include "quant/gradients.hpp"

namespace itc::quant {
namespace {

using at::Tensor;
using hir::Tensors;

Shape with_count(int64_t count, Shape shape) {
  shape.insert(shape.begin(), count);
  return shape;
}

/// Noise of unit power with as much in each octave of the axes after the channels, as pictures and sounds have.
Tensor natural_noise(int64_t count, const Shape& shape, at::Generator& random) {
  const Shape full = with_count(count, shape);
  Tensor noise = at::randn(full, random, at::kFloat);
  if (shape.size() != 3 && shape.size() != 4) return noise;
  const Shape size = {shape.size() == 4 ? shape[2] : 1, shape.back()};
  for (Shape coarse = size; coarse[0] > 1 || coarse[1] > 1;) {
    coarse = {(coarse[0] + 1) / 2, (coarse[1] + 1) / 2};
    const Tensor octave = at::randn({count * shape[0], shape[1], coarse[0], coarse[1]}, random, at::kFloat);
    noise += at::upsample_bilinear2d(octave, size, false).view(full);
  }
  return noise / noise.square().mean().sqrt();
}

Tensor within(const InputRange& range, const hir::Value& input, int64_t count, at::Generator& random) {
  if (input.type != at::kFloat) {
    return at::randint(std::lround(range.low), std::lround(range.high) + 1, with_count(count, input.shape), random,
                       at::kLong)
        .to(input.type);
  }
  return (natural_noise(count, input.shape, random) / 4 + 0.5).clamp(0, 1) * (range.high - range.low) + range.low;
}

/// How far the inputs of a graph's BatchNorm layers are from their statistics, in standard deviations.
class Mismatch {
 public:
  explicit Mismatch(const hir::Graph& graph) : graph_(graph) {
    graph_.outputs.clear();
    for (const hir::Node& node : graph.nodes) {
      const auto* norm = node.as<hir::Affine>();
      if (norm == nullptr || !norm->variance.defined()) continue;
      // Dead channels have a variance near zero, and must not outweigh the rest.
      const Tensor deviation = norm->variance.sqrt();
      const Tensor weight =
          at::where(deviation > deviation.max() * 1e-3, (deviation + deviation.mean() * 0.05).reciprocal(), 0);
      targets_[node.inputs[0]] = {norm->axis + 1, norm->mean, deviation, weight};
      graph_.outputs.push_back({node.inputs[0]});
    }
    graph_.tidy();
  }

  [[nodiscard]] bool is_empty() const { return targets_.empty(); }

  [[nodiscard]] Tensor operator()(const Tensors& inputs) const {
    Tensors terms;
    (void)hir::run(graph_, inputs, [&](hir::ValueId id, const Tensor& x) {
      const auto found = targets_.find(id);
      if (found == targets_.end()) return x;
      const Target& target = found->second;
      const Tensor rows = x.movedim(target.axis, -1).reshape({-1, x.size(target.axis)}) - target.mean;
      const Tensor offset = rows.mean(0);
      const Tensor deviation = ((rows * rows).mean(0) - offset.square()).clamp_min(1e-20).sqrt();
      const Tensor term = ((offset.square() + (deviation - target.deviation).square()) * target.weight.square()).mean();
      // The first layer says the most about the input, and the root keeps a layer that is far off from ruling.
      terms.push_back((term + 1e-6).sqrt() * (terms.empty() ? 1 + static_cast<double>(targets_.size()) / 4 : 1));
      return x;
    });
    return at::stack(terms).sum();
  }

 private:
  struct Target {
    int64_t axis;
    Tensor mean, deviation, weight;
  };

  hir::Graph graph_;
  std::map<hir::ValueId, Target> targets_;
};

/// An input is `centre + spread * pattern`. Nothing tells whether it spans 0..1, 0..255 or -80..0, so both are
/// searched.
struct Level {
  double centre = 0;
  double spread = 1;
};

template <class Cost>
Level search_level(const Cost& cost) {
  std::vector<Level> candidates;
  Level best;
  const auto keep_best = [&] {
    std::vector<double> costs(candidates.size());
    hir::parallel_tensor_work(std::ssize(candidates), [&](int64_t i) {
      costs[i] = cost(candidates[i]);
      if (!std::isfinite(costs[i])) costs[i] = std::numeric_limits<double>::max();
    });
    best = candidates[std::ranges::min_element(costs) - costs.begin()];
    candidates = {best};
  };
  for (int octave = -8; octave <= 14; octave += 2) {
    for (const double ratio : {-4, -2, 0, 2, 4}) candidates.push_back({ratio * std::exp2(octave), std::exp2(octave)});
  }
  keep_best();
  for (const double step : {1.0, 0.5, 0.25, 0.125}) {
    for (const double shift : {-step, 0.0, step}) {
      for (const double octaves : {-step, 0.0, step})
        candidates.push_back({best.centre + 2 * shift * best.spread, best.spread * std::exp2(octaves)});
    }
    keep_best();
  }
  return best;
}

/// How much further than in Gaussian noise the highest values stand out. Spikes are the cheapest way to match a
/// variance, but real inputs have few, and they would stretch every range.
Tensor spikiness(const Tensor& input) {
  constexpr double kOfGaussianNoise = 105;
  const Tensor centred = input - input.mean();
  const Tensor power = centred.square() / (centred.square().mean() + 1e-30);
  return (power.square().square().mean() / kOfGaussianNoise).clamp_min(1).log() / 8;
}

class Synthesis {
 public:
  Synthesis(const hir::Graph& graph, const std::vector<InputRange>& ranges, const Mismatch& mismatch)
      : graph_(graph), ranges_(ranges), mismatch_(mismatch), levels_(graph.inputs.size()) {
    const Tensors patterns = draw(std::min<int64_t>(hir::batch_size(graph), 8), 0);
    for (size_t i = 0; i < levels_.size(); ++i) {
      if (!is_float(i)) continue;
      levels_[i] = search_level([&](const Level& level) {
        std::vector<Level> trial = levels_;
        trial[i] = level;
        return mismatch_(inputs_from(patterns, trial)).item<double>();
      });
    }
  }

  /// Optimizes one batch, whose statistics are matched as a whole.
  [[nodiscard]] Tensors batch(int64_t count, int steps, int64_t seed) const {
    Tensors patterns = draw(count, seed);
    Tensors common(patterns.size());
    Tensors gains(patterns.size());
    Descent descent(steps);
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (!is_float(i)) continue;
      // What all samples share, and each sample's loudness, move as one and so much faster than element by element.
      patterns[i] = descent.add(patterns[i], 0.15);
      common[i] = descent.add(at::zeros_like(patterns[i][0]), 0.05);
      gains[i] = descent.add(hir::along_rows(at::linspace(-0.4, 0.4, count), patterns[i]), 0.02);
    }
    const auto current = [&] {
      Tensors shaped = patterns;
      for (size_t i = 0; i < shaped.size(); ++i)
        shaped[i] = is_float(i) ? patterns[i] * gains[i].exp() + common[i] : patterns[i];
      return inputs_from(shaped, levels_);
    };
    for (int step = 0; step < steps; ++step) {
      const Tensors inputs = current();
      Tensor loss = mismatch_(inputs);
      constexpr double kShareOfSpikes = 0.25;
      const double weight = loss.item<double>() * kShareOfSpikes;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (is_float(i)) loss = loss + weight * spikiness(inputs[i]);
      }
      descent.step(gradients(loss, descent.parameters()));
    }
    const c10::NoGradGuard no_grad;
    return current();
  }

 private:
  [[nodiscard]] bool is_float(size_t input) const { return graph_[graph_.inputs[input].value].type == at::kFloat; }

  [[nodiscard]] Tensors draw(int64_t count, int64_t seed) const {
    at::Generator random = at::detail::createCPUGenerator(seed);
    Tensors patterns;
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const hir::Value& input = graph_[graph_.inputs[i].value];
      patterns.push_back(is_float(i) ? natural_noise(count, input.shape, random)
                                     : within(ranges_[i], input, count, random));
    }
    return patterns;
  }

  [[nodiscard]] Tensors inputs_from(Tensors patterns, const std::vector<Level>& levels) const {
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (!is_float(i)) continue;
      patterns[i] = patterns[i] * levels[i].spread + levels[i].centre;
      if (!ranges_.empty()) patterns[i] = patterns[i].clamp(ranges_[i].low, ranges_[i].high);
    }
    return patterns;
  }

  const hir::Graph& graph_;
  const std::vector<InputRange>& ranges_;
  const Mismatch& mismatch_;
  std::vector<Level> levels_;
};

/// The ranges given, or those of the inputs' types if all are bytes or booleans.
std::vector<InputRange> known_ranges(const hir::Graph& graph, std::vector<InputRange> given) {
  if (!given.empty()) return given;
  for (const hir::Input& input : graph.inputs) {
    if (input.declared_type != at::kByte && input.declared_type != at::kBool) return {};
    given.push_back({0, input.declared_type == at::kByte ? 255.0 : 1.0});
  }
  return given;
}

}  // namespace

std::optional<hir::Samples> samples_from_batch_norm(const hir::Graph& graph, const std::vector<InputRange>& ranges) {
  const Mismatch mismatch(graph);
  const std::vector<InputRange> known = known_ranges(graph, ranges);
  const auto is_integer = [&](const hir::Input& input) { return graph[input.value].type != at::kFloat; };
  if (mismatch.is_empty() || (known.empty() && std::ranges::any_of(graph.inputs, is_integer))) return std::nullopt;

  constexpr int64_t kBatches = 4;
  constexpr double kBudget = 1.5e11;
  const double affordable = kBudget / hir::sample_cost(graph) / kBatches;
  const int steps = static_cast<int>(std::clamp(affordable / 8, 60.0, 150.0));
  const auto size = static_cast<int64_t>(std::clamp(affordable / steps, 2.0, 16.0));
  const Synthesis synthesis(graph, known, mismatch);
  std::vector<Tensors> pieces(graph.inputs.size(), Tensors(kBatches));
  Progress progress("synthesizing samples", kBatches);
  hir::parallel_tensor_work(kBatches, [&](int64_t index) {
    const Tensors batch = synthesis.batch(size, steps, index + 1);
    for (size_t i = 0; i < batch.size(); ++i) pieces[i][index] = batch[i];
    progress.advance();
  });
  Tensors inputs;
  for (const Tensors& piece : pieces) inputs.push_back(at::cat(piece));
  return hir::samples_of(std::move(inputs));
}

hir::Samples samples_from_ranges(const hir::Graph& graph, const std::vector<InputRange>& ranges) {
  const auto count = static_cast<int64_t>(std::clamp(1e11 / hir::sample_cost(graph), 16.0, 256.0));
  at::Generator random = at::detail::createCPUGenerator(0);
  Tensors inputs;
  for (size_t i = 0; i < ranges.size(); ++i)
    inputs.push_back(within(ranges[i], graph[graph.inputs[i].value], count, random));
  return hir::samples_of(std::move(inputs));
}

}  // namespace itc::quant
