#include "driver/diagnosis.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "driver/advice.hpp"
#include "ir/hir/batches.hpp"
#include "quant/fidelity.hpp"
#include "quant/gradients.hpp"

namespace itc {
namespace {

using at::Tensor;

/// Sums over the samples, for one value.
struct Findings {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double count = 0;
  double clipped = 0;
  ErrorShare error;

  void add(const Findings& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    count += other.count;
    clipped += other.clipped;
    error.add(other.error);
  }
};

using ByValue = std::map<hir::ValueId, Findings>;

/// An error e in a value reaches the outputs as slope * e. Errors of rounding are independent, so their powers add;
/// those of clipping share a sign, so they add before they are squared.
Findings examine(const Tensor& values, const Tensor& slopes, const Quantizer& quantizer) {
  const Tensor x = values.contiguous();
  const Tensor slope = slopes.contiguous();
  const int64_t size = x.numel() / x.size(0);
  Findings found;
  for (int64_t sample = 0; sample < x.size(0); ++sample) {
    const float* reals = x.const_data_ptr<float>() + sample * size;
    const float* reach = slope.const_data_ptr<float>() + sample * size;
    double clipping = 0;
    for (int64_t i = 0; i < size; ++i) {
      if (!std::isfinite(reals[i])) continue;
      found.low = std::min<double>(found.low, reals[i]);
      found.high = std::max<double>(found.high, reals[i]);
      const double error = quantizer.dequantize(quantizer.quantize(reals[i])) - reals[i];
      if (std::abs(error) > quantizer.scale) {
        clipping += reach[i] * error;
        ++found.clipped;
      } else {
        found.error.rounding += reach[i] * error * reach[i] * error;
      }
    }
    found.error.clipping += clipping * clipping;
  }
  found.count = static_cast<double>(x.numel());
  return found;
}

/// Whether the node's output is on its grid already, so that its error is that of an earlier layer.
bool only_passes_on(const hir::Graph& graph, const hir::Node& node) {
  const hir::Value& input = graph[node.inputs[0]];
  return (hir::only_moves_data(node.op) || node.as<hir::Concat>() != nullptr) && !input.is_constant() &&
         input.quantizer == graph[node.outputs[0]].quantizer;
}

/// The float node with its weights at the nearest points of the quantized node's grids.
hir::Node rounded_plainly(hir::Node exact, const hir::Node& quantized) {
  const std::vector<hir::Weights*> all = hir::weights_of(exact.op);
  for (size_t i = 0; i < all.size(); ++i) {
    hir::Weights& weights = *all[i];
    weights.grid = hir::weights_of(quantized.op)[i]->grid;
    weights.values = hir::integer_weights(weights) * hir::along_rows(hir::channel_scales(weights), weights.values);
  }
  return exact;
}

/// Back-propagates one random projection of the outputs, which serves all values at once.
ByValue examine_batch(const quant::Quantized& model, const quant::Fidelity& fidelity, const hir::Tensors& inputs,
                      int64_t seed, bool are_fitted) {
  const hir::Graph& graph = model.graph;
  std::map<hir::ValueId, Tensor> exact;
  std::vector<hir::ValueId> ids;
  hir::Tensors watched;
  const hir::Tensors outputs = fidelity.judged(model.reference, inputs, [&](hir::ValueId id, const Tensor& x) {
    exact[id] = x.detach();
    if (graph[id].type != at::kFloat || graph[id].is_constant() || !graph[id].quantizer) return x;
    ids.push_back(id);
    return watched.emplace_back(x.requires_grad() ? x.alias() : x.detach().requires_grad_());
  });
  at::Generator random = at::detail::createCPUGenerator(seed);
  Tensor projection = at::zeros({});
  for (const Tensor& output : outputs)
    projection = projection + (output * at::randn(output.sizes(), random).sign()).sum();
  const hir::Tensors slopes = quant::gradients(projection, watched);

  const hir::Edges edges(graph);
  ByValue found;
  for (size_t i = 0; i < ids.size(); ++i) {
    const hir::ValueId id = ids[i];
    Findings& findings = found[id] = examine(exact[id], slopes[i], *graph[id].quantizer);
    if (!edges.writer[id]) continue;
    const hir::Node& node = graph.nodes[*edges.writer[id]];
    if (only_passes_on(graph, node)) findings.error = {};
    if (hir::weights_of(node.op).empty() || node.outputs[0] != id) continue;
    hir::Tensors operands;
    for (const hir::ValueId operand : node.inputs) operands.push_back(exact.at(operand));
    const auto error_of = [&](const hir::Node& rounded) {
      const Tensor change = hir::evaluate(rounded, operands)[0] - exact[id];
      return (change * slopes[i]).nan_to_num_(0, 0, 0).square_().sum().item<double>();
    };
    findings.error.weights = error_of(node);
    // Fitted weights also move on purpose, to undo earlier layers' errors. Plain rounding bounds their own.
    if (are_fitted) {
      const hir::Node plain = rounded_plainly(model.reference.nodes[*edges.writer[id]], node);
      findings.error.weights = std::min(findings.error.weights, error_of(plain));
    }
  }
  return found;
}

}  // namespace

void diagnose(const quant::Quantized& model, const hir::Samples& samples, Report& report) {
  const quant::Fidelity fidelity(model.reference, samples);
  const bool are_fitted = report.settings.quantization.effort != quant::Effort::Fast;
  ByValue found;
  double total = std::numeric_limits<double>::min();
  hir::reduce_batches(
      "tracing the error", hir::backward_batch_size(model.reference), samples,
      [&](const hir::Tensors& inputs, int64_t first) {
        return examine_batch(model, fidelity, inputs, first, are_fitted);
      },
      [&](const ByValue& batch) {
        for (const auto& [id, findings] : batch) {
          found[id].add(findings);
          total += findings.error.total();
        }
      });
  for (std::vector<LayerReport>* list : {&report.inputs, &report.layers}) {
    for (LayerReport& layer : *list) {
      for (const hir::ValueId id : layer.values) {
        const auto& [rounding, clipping, weights] = found[id].error;
        layer.error.add({rounding / total, clipping / total, weights / total});
      }
      const Findings& output = found[layer.values.back()];
      if (output.low <= output.high) layer.seen = {output.low, output.high, output.clipped / output.count};
    }
  }
  report.advice = advise(report);
}

}  // namespace itc
