#include "quant/activations/outliers.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <map>

#include "ir/hir/batches.hpp"

namespace itc::quant {

hir::Samples without_outliers(const hir::Graph& graph, const hir::Samples& samples, std::vector<std::string>& notes) {
  constexpr int64_t kFewestSamples = 16;
  constexpr double kStrayFactor = 8;
  if (samples.count < kFewestSamples) return samples;

  std::vector<std::vector<float>> peaks(graph.inputs.size());
  hir::reduce_batches(
      "reading the samples", hir::batch_size(graph), samples,
      [](hir::Tensors inputs, int64_t) {
        for (at::Tensor& x : inputs) x = x.to(at::kFloat).abs().reshape({x.size(0), -1}).amax(1);
        return inputs;
      },
      [&](const hir::Tensors& batch) {
        for (size_t i = 0; i < batch.size(); ++i) {
          std::copy_n(batch[i].const_data_ptr<float>(), batch[i].numel(), std::back_inserter(peaks[i]));
        }
      });

  std::map<size_t, float> limits;
  for (size_t i = 0; i < peaks.size(); ++i) {
    std::ranges::sort(peaks[i]);
    const float usual = peaks[i][samples.count - 2 - samples.count / 100];
    const auto stray = std::ranges::upper_bound(peaks[i], kStrayFactor * usual);
    if (graph[graph.inputs[i].value].type != at::kFloat || usual == 0 || stray == peaks[i].end()) continue;
    limits[i] = *std::prev(stray);
    notes.push_back(
        fmt::format("Input {} reaches {:g} in {} of {} samples and stays within {:g} in the others; its range "
                    "is set by the others.",
                    graph.inputs[i].name, peaks[i].back(), peaks[i].end() - stray, samples.count, limits[i]));
  }
  hir::Samples limited = samples;
  limited.read = [read = samples.read, limits](int64_t begin, int64_t end) {
    hir::Tensors batch = read(begin, end);
    for (const auto& [input, limit] : limits) batch[input] = batch[input].clamp(-limit, limit);
    return batch;
  };
  return limited;
}

}  // namespace itc::quant
