#include "ir/hir/samples.hpp"

#include <ATen/ATen.h>

namespace itc::hir {

Samples samples_of(std::vector<at::Tensor> tensors, at::Tensor labels) {
  const int64_t count = tensors.front().size(0);
  auto read = [tensors = std::move(tensors)](int64_t begin, int64_t end) {
    std::vector<at::Tensor> batch;
    batch.reserve(tensors.size());
    for (const at::Tensor& tensor : tensors) batch.push_back(tensor.slice(0, begin, end));
    return batch;
  };
  return {count, std::move(read), std::move(labels)};
}

}  // namespace itc::hir
