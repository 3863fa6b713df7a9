#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace itc::hir {

/// Samples for one graph, read a few at a time so that memory does not grow with their number.
struct Samples {
  int64_t count = 0;
  /// One tensor per graph input, [end - begin][the input's shape], of the input's value type. Threads may share it.
  std::function<std::vector<at::Tensor>(int64_t begin, int64_t end)> read;
  at::Tensor labels;  ///< int64 [count][rows of a sample], or undefined.
};

/// Samples that are held in memory, one tensor per input.
[[nodiscard]] Samples samples_of(std::vector<at::Tensor> tensors, at::Tensor labels = {});

}  // namespace itc::hir
