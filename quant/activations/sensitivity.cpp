#include "quant/activations/sensitivity.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>

#include "ir/hir/batches.hpp"
#include "quant/gradients.hpp"

namespace itc::quant {
namespace {

struct BinSums {
  float slope = 0;
  float square = 0;
};

void add_sample(Sensitivity& sensitivity, const Bins& bins, std::span<const float> centres, at::Tensor x,
                at::Tensor slope) {
  const std::span<const float> values = elements_of(x);
  if (slope.strides() != x.strides()) slope = at::empty_strided(x.sizes(), x.strides()).copy_(slope);
  const float* slopes = slope.const_data_ptr<float>();
  // Two tables, so that neighbours in one bin need not wait for each other.
  std::vector<std::array<BinSums, 2>> sums(Bins::kCount);
  for (size_t i = 0; i < values.size(); ++i) {
    BinSums& sum = sums[bins.index(values[i])][i % 2];
    sum.slope += slopes[i];
    sum.square += slopes[i] * slopes[i];
  }
  for (const int first : {0, Bins::kPerSign}) {
    double slope_beyond = 0;
    double error = 0;
    for (int bin = first + Bins::kPerSign - 1; bin > first; --bin) {
      sensitivity.to_noise[bin] += sums[bin][0].square + sums[bin][1].square;
      sensitivity.to_clipping[bin] += error * error;
      slope_beyond += sums[bin][0].slope + sums[bin][1].slope;
      error += slope_beyond * (centres[bin] - centres[bin - 1]);
    }
  }
}

}  // namespace

Sensitivities measure_sensitivity(const hir::Graph& graph, const hir::Samples& all, const Fidelity& fidelity,
                                  const Statistics& statistics, const Options& options) {
  const hir::Samples samples = options.effort == Effort::Fast ? hir::affordable(graph, all, 1e10, 4, 32)
                                                              : hir::affordable(graph, all, 5e10, 8, 256);
  const auto measure = [&](const hir::Tensors& inputs, int64_t first) {
    std::vector<hir::ValueId> ids;
    hir::Tensors values;
    const hir::Tensors outputs = fidelity.judged(graph, inputs, [&](hir::ValueId id, const at::Tensor& x) {
      if (!statistics.ranges.contains(id)) return x;
      ids.push_back(id);
      return values.emplace_back(x.requires_grad() ? x.alias() : x.detach().requires_grad_());
    });
    at::Generator random = at::detail::createCPUGenerator(first);
    at::Tensor projection = at::zeros({});
    for (const at::Tensor& output : outputs) {
      projection = projection + (output * (at::randint(2, output.sizes(), random, at::kFloat) * 2 - 1)).sum();
    }
    const hir::Tensors slopes = gradients(projection, values);
    Sensitivities batch;
    std::vector<float> centres(Bins::kCount);
    for (size_t i = 0; i < ids.size(); ++i) {
      const Bins& bins = statistics.ranges.at(ids[i]).histogram.bins;
      for (int bin = 0; bin < Bins::kCount; ++bin) centres[bin] = bins.centre(bin);
      const at::Tensor x = values[i].detach();
      for (int64_t s = 0; s < x.size(0); ++s) add_sample(batch[ids[i]], bins, centres, x[s], slopes[i][s]);
    }
    return batch;
  };
  Sensitivities total;
  const auto count = static_cast<double>(samples.count);
  const int64_t size = options.effort == Effort::Fast ? hir::backward_batch_size(graph) : hir::batch_size(graph);
  hir::reduce_batches("measuring sensitivity", size, samples, measure, [&](const Sensitivities& batch) {
    for (const auto& [id, part] : batch) {
      Sensitivity& sum = total[id];
      for (int bin = 0; bin < Bins::kCount; ++bin) {
        sum.to_noise[bin] += part.to_noise[bin] / count;
        sum.to_clipping[bin] += part.to_clipping[bin] / count;
      }
    }
  });
  return total;
}

}  // namespace itc::quant
