#include "driver/accuracy.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "driver/integer_model.hpp"
#include "ir/hir/batches.hpp"

namespace itc {
namespace {

using at::Tensor;

struct Power {
  double signal = 0;
  double noise = 0;

  Power& operator+=(const Power& other) {
    signal += other.signal;
    noise += other.noise;
    return *this;
  }
  [[nodiscard]] double sqnr() const {
    return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
  }
};

/// One per sample. Where the float model itself is not finite there is nothing to be close to.
std::vector<Power> powers(const Tensor& expected, const Tensor& got) {
  const auto per_sample = [](const Tensor& x) {
    return at::linalg_vector_norm(x.nan_to_num(0, 0, 0).reshape({x.size(0), -1}), 2, 1, false, at::kDouble).square_();
  };
  const Tensor signal = per_sample(expected.to(at::kFloat));
  const Tensor noise = per_sample(expected.to(at::kFloat) - got.to(at::kFloat));
  std::vector<Power> result(expected.size(0));
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = {signal.const_data_ptr<double>()[i], noise.const_data_ptr<double>()[i]};
  return result;
}

/// The answers of a classifier, added up over rows.
struct Votes {
  double rows = 0;
  double agreeing = 0;
  double probability_lost = 0;
  double float_correct = 0;
  double correct = 0;
};

bool gives_classes(const hir::Graph& graph) {
  const hir::Value& output = graph[graph.outputs[0].value];
  if (graph.outputs[0].length || output.rank() == 0) return false;
  if (output.type != at::kFloat) return element_count(output.shape) == output.shape[0];
  return output.rank() >= 2 && output.shape[1] > 1 && element_count(output.shape) == output.shape[0] * output.shape[1];
}

Votes count_votes(const Tensor& expected, const Tensor& got, const Tensor& labels) {
  const auto rows_of = [](const Tensor& x) { return x.reshape({x.size(0) * x.size(1), -1}); };
  const auto answers = [&](const Tensor& x) {
    return x.is_floating_point() ? rows_of(x).argmax(1, true) : rows_of(x).to(at::kLong);
  };
  const auto total = [](const Tensor& x) { return x.sum().item<double>(); };
  const Tensor theirs = answers(expected);
  const Tensor ours = answers(got);
  Votes votes{.rows = static_cast<double>(ours.size(0)), .agreeing = total(theirs == ours)};
  votes.probability_lost = votes.rows - votes.agreeing;
  if (expected.is_floating_point()) {
    const Tensor scores = rows_of(expected);
    const bool are_probabilities = (scores >= 0).all().item<bool>() && at::allclose(scores.sum(1), at::ones({1}), 1e-3);
    const Tensor probabilities = are_probabilities ? scores : scores.softmax(1);
    votes.probability_lost = total(probabilities.gather(1, theirs) - probabilities.gather(1, ours));
  }
  if (labels.defined()) {
    votes.float_correct = total(theirs == labels.reshape({-1, 1}));
    votes.correct = total(ours == labels.reshape({-1, 1}));
  }
  return votes;
}

hir::Tensors run_integers(const lir::Program& program, const lir::Interpreter& interpreter,
                          const hir::Tensors& inputs) {
  std::vector<lir::Bytes> joined(program.outputs.size());
  for (const std::vector<lir::Bytes>& sample : quantize_inputs(program, inputs)) {
    const std::vector<lir::Result> results = interpreter.run(sample);
    for (size_t i = 0; i < results.size(); ++i)
      joined[i].insert(joined[i].end(), results[i].data.begin(), results[i].data.end());
  }
  hir::Tensors outputs;
  for (size_t i = 0; i < joined.size(); ++i) {
    const lir::Tensor& tensor = program.tensors[program.outputs[i].tensor];
    outputs.push_back(dequantize(integers_of(tensor, joined[i]), tensor.quantizer, program.outputs[i].meaning));
  }
  return outputs;
}

/// Of the float outputs; or of all, if there are no others.
double worst_median(const hir::Graph& graph, const std::vector<std::vector<float>>& sqnr_by_output) {
  const auto is_float = [&](const hir::Output& output) { return graph[output.value].type == at::kFloat; };
  double worst = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (!is_float(graph.outputs[i]) && std::ranges::any_of(graph.outputs, is_float)) continue;
    worst = std::min(worst, at::tensor(sqnr_by_output[i]).median().item<double>());
  }
  return worst;
}

}  // namespace

Accuracy measure_accuracy(const hir::Graph& graph, const lir::Program& program, const hir::Samples& samples) {
  const lir::Interpreter interpreter(program);
  const bool classifies = gives_classes(graph);
  // Labels that are all the same, as an autoencoder's, say nothing about classes.
  const bool has_labels = classifies && samples.labels.defined() &&
                          samples.labels.numel() == samples.count * graph[graph.outputs[0].value].shape[0] &&
                          (samples.labels != samples.labels.flatten()[0]).any().item<bool>();
  struct Batch {
    std::vector<std::vector<Power>> by_output;
    Votes votes;
  };
  std::vector<Power> totals(graph.outputs.size());
  std::vector<std::vector<float>> sqnr_by_output(graph.outputs.size());
  Votes votes;
  hir::reduce_batches(
      "evaluating", hir::batch_size(graph), samples,
      [&](const hir::Tensors& inputs, int64_t first) {
        const hir::Tensors expected = hir::run(graph, inputs);
        const hir::Tensors got = run_integers(program, interpreter, inputs);
        Batch batch;
        for (size_t i = 0; i < got.size(); ++i)
          batch.by_output.push_back(powers(expected[i], got[i].view(expected[i].sizes())));
        if (classifies) {
          batch.votes = count_votes(expected[0], got[0].view(expected[0].sizes()),
                                    has_labels ? samples.labels.narrow(0, first, inputs[0].size(0)) : Tensor());
        }
        return batch;
      },
      [&](const Batch& batch) {
        for (size_t i = 0; i < totals.size(); ++i) {
          for (const Power& power : batch.by_output[i]) {
            totals[i] += power;
            sqnr_by_output[i].push_back(static_cast<float>(power.sqnr()));
          }
        }
        for (const auto part :
             {&Votes::rows, &Votes::agreeing, &Votes::probability_lost, &Votes::float_correct, &Votes::correct}) {
          votes.*part += batch.votes.*part;
        }
      });

  Accuracy accuracy{.samples = samples.count, .median_sqnr = worst_median(graph, sqnr_by_output)};
  for (const Power& power : totals) accuracy.output_sqnr.push_back(power.sqnr());
  const auto percent_if = [&](bool applies, double count) {
    return applies ? std::optional(100 * count / votes.rows) : std::nullopt;
  };
  accuracy.agreement = percent_if(classifies, votes.agreeing);
  accuracy.estimated_drop = percent_if(classifies, votes.probability_lost);
  accuracy.float_top1 = percent_if(has_labels, votes.float_correct);
  accuracy.top1 = percent_if(has_labels, votes.correct);
  return accuracy;
}

std::map<hir::ValueId, double> measure_values(const hir::Graph& reference, const lowering::Lowered& lowered,
                                              const hir::Samples& samples) {
  using Powers = std::map<hir::ValueId, Power>;
  const lir::Program& program = lowered.program;
  const lir::Interpreter interpreter(program);
  Powers totals;
  hir::reduce_batches(
      "comparing layers", std::min<int64_t>(hir::batch_size(reference), 4), samples,
      [&](const hir::Tensors& inputs, int64_t) {
        std::map<lir::TensorId, lir::Bytes> stored;
        for (const std::vector<lir::Bytes>& sample : quantize_inputs(program, inputs)) {
          (void)interpreter.run(sample, [&](lir::TensorId id, std::span<const std::byte> data) {
            stored[id].insert(stored[id].end(), data.begin(), data.end());
          });
        }
        Powers batch;
        (void)hir::run(reference, inputs, [&](hir::ValueId id, const Tensor& expected) {
          const auto place = lowered.placements.find(id);
          if (place == lowered.placements.end() || reference[id].is_constant() ||
              !stored.contains(place->second.tensor))
            return expected;
          const auto& [tensor_id, view] = place->second;
          const lir::Tensor& tensor = program.tensors[tensor_id];
          Shape strides = view.strides;
          strides.insert(strides.begin(), tensor.count());
          const Tensor reals = dequantize(integers_of(tensor, stored[tensor_id]), tensor.quantizer, lir::Meaning::Real);
          for (const Power& power : powers(expected, reals.as_strided(expected.sizes(), strides, view.offset)))
            batch[id] += power;
          return expected;
        });
        return batch;
      },
      [&](const Powers& batch) {
        for (const auto& [id, power] : batch) totals[id] += power;
      });
  std::map<hir::ValueId, double> sqnr;
  for (const auto& [id, power] : totals) sqnr[id] = power.sqnr();
  return sqnr;
}

}  // namespace itc
