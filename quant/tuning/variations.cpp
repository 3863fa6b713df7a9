#include "quant/tuning/variations.hpp"

#include <ATen/ATen.h>

#include "ir/hir/evaluate.hpp"

namespace itc::quant {

using at::Tensor;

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

hir::Samples with_variations(const hir::Samples& samples, int copies) {
  std::mt19937_64 random(0);
  hir::Tensors inputs = samples.read(0, samples.count);
  for (Tensor& input : inputs) {
    hir::Tensors pieces{input};
    for (int copy = 0; copy < copies; ++copy) pieces.push_back(varied(input, random));
    input = at::cat(pieces);
  }
  return hir::samples_of(std::move(inputs));
}

}  // namespace itc::quant
