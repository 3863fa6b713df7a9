#include "quant/weights/fit.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "ir/error.hpp"
#include "ir/hir/batches.hpp"
#include "quant/tuning/variations.hpp"
#include "quant/wavefront.hpp"
#include "quant/weights/round_weights.hpp"
#include "quant/widths.hpp"

namespace itc::quant {
namespace {

constexpr double kReservoirBytes = 4e8;
constexpr double kReservoirTime = 6e11;

/// Late convolutions have long windows and few positions, so narrow weights would be fitted to chance. Their tensors
/// are small, which leaves room for varied copies of the samples.
bool wants_more_samples(const hir::Graph& graph, int position, int bits, int64_t held, int64_t more) {
  constexpr int64_t kRowsPerColumn = 16;
  const hir::Node& node = graph.nodes[position];
  if (bits >= 8 || node.as<hir::Conv>() == nullptr) return false;
  const at::Tensor& weights = node.as<hir::Conv>()->weights.values;
  const int64_t rows = held * element_count(graph[node.outputs[0]].shape) / weights.size(0);
  return rows < kRowsPerColumn * weights[0].numel() &&
         held + more <= std::min(4 * more, Wavefront::capacity(graph, kReservoirBytes, position)) &&
         static_cast<double>(held + more) * hir::sample_cost(graph) <= 2 * kReservoirTime;
}

void round_node(hir::Graph& graph, int position, int bits, const Moments* moments, const Options& options) {
  hir::Node& node = graph.nodes[position];
  std::optional<Quantizer> input = graph[node.inputs[0]].quantizer;
  for (hir::Weights* weights : hir::weights_of(node.op)) {
    if (!weights->grid) {
      WeightRounder::Result result = WeightRounder(*weights, conv_groups(node), input, moments, options).round(bits);
      if (!result.fits_accumulator) {
        throw UserError("layer {}: no weights fit an accumulator of {} bits; raise --acc-bits or lower --act-bits",
                        graph.layers[node.layer].id, options.accumulator_bits);
      }
      *weights = std::move(result.weights);
    }
    // A recurrent layer's second weights read its own 16-bit state.
    if (input) input = Quantizer{.scale = 1.0F / 32768, .min = -32768, .max = 32767, .bits = 16};
  }
}

/// The value that is added to a node's output next, if the wavefront at that node already holds it.
std::optional<hir::ValueId> addend_of(const hir::Graph& graph, const hir::Edges& edges, int position) {
  const hir::Node& node = graph.nodes[position];
  const std::optional<int> reader = edges.only_reader(node.outputs[0]);
  if (!reader || node.clamp != hir::Clamp{}) return {};
  const hir::Node& sum = graph.nodes[*reader];
  if (sum.as<hir::Binary>() == nullptr || sum.as<hir::Binary>()->function != hir::Function::Add) return {};
  const hir::ValueId other = sum.inputs[sum.inputs[0] == node.outputs[0] ? 1 : 0];
  const bool is_ready = edges.writer[other] && *edges.writer[other] < position;
  return is_ready && graph[other].shape == graph[node.outputs[0]].shape ? std::optional(other) : std::nullopt;
}

}  // namespace

int64_t conv_groups(const hir::Node& node) {
  return node.as<hir::Conv>() != nullptr ? node.as<hir::Conv>()->groups : 1;
}

bool can_be_fitted(const hir::Node& node) {
  const std::vector<const hir::Weights*> weights = hir::weights_of(node.op);
  return weights.size() == 1 && !weights[0]->grid;
}

hir::Samples reservoir_of(const hir::Graph& graph, const hir::Samples& samples) {
  return hir::affordable(graph, samples, kReservoirTime, 4,
                         std::clamp<int64_t>(Wavefront::capacity(graph, kReservoirBytes), 4, 256));
}

void round_to_nearest(hir::Graph& graph, const Options& options) {
  const std::vector<int> widths = plan_weights(graph, options);
  hir::parallel_tensor_work(std::ssize(graph.nodes), [&](int64_t position) {
    round_node(graph, static_cast<int>(position), widths[position], nullptr, options);
  });
}

void fit_weights(hir::Graph& graph, const hir::Graph& reference, const hir::Samples& samples, const Options& options) {
  const std::vector<int> widths = plan_weights(graph, options);
  const hir::Edges edges(graph);
  const hir::Samples reservoir = reservoir_of(graph, samples);
  Wavefront exact(reference, reservoir);
  Wavefront rounded(graph, reservoir);
  const auto twins = [&](hir::ValueId id) { return Twins{exact[id], rounded[id]}; };
  int64_t held = reservoir.count;
  std::mt19937_64 random(0);
  Progress progress("rounding weights", std::ssize(graph.nodes));
  for (int position = 0; position < std::ssize(graph.nodes); ++position, progress.advance()) {
    const hir::Node& node = graph.nodes[position];
    std::optional<Moments> moments;
    if (can_be_fitted(node) && !graph[node.inputs[0]].is_constant()) {
      exact.advance_to(position);
      rounded.advance_to(position);
      for (; wants_more_samples(graph, position, widths[position], held, reservoir.count); held += reservoir.count) {
        hir::Tensors inputs = reservoir.read(0, reservoir.count);
        for (at::Tensor& input : inputs) input = varied(input, random);
        for (Wavefront* each : {&exact, &rounded}) each->add(hir::samples_of(inputs));
      }
      const std::optional<hir::ValueId> addend = addend_of(graph, edges, position);
      moments = measure_moments(node.op, widths[position], twins(node.inputs[0]), addend ? twins(*addend) : Twins{});
    }
    round_node(graph, position, widths[position], moments ? &*moments : nullptr, options);
  }
}

}  // namespace itc::quant
