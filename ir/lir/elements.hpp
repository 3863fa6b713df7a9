#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::lir {

/// Reads little-endian signed integers of 1, 2, 4 or 8 bytes.
[[nodiscard]] std::vector<int64_t> decode(std::span<const std::byte> data, int element_size);

/// The reverse of `decode`. Keeps the low bytes of each value.
[[nodiscard]] Bytes encode(std::span<const int64_t> values, int element_size);

[[nodiscard]] inline int element_size(const Tensor& tensor) { return static_cast<int>(tensor.type()); }

/// A constant's elements.
[[nodiscard]] inline std::vector<int64_t> values_of(const Tensor& tensor) {
  return decode(tensor.data, element_size(tensor));
}

/// Whether elements of the tensor's type all lie from its min to its max.
[[nodiscard]] bool all_in_range(std::span<const std::byte> data, const Tensor& tensor);

/// What the positive and the negative elements of one row of weights add up to.
struct RowSum {
  int64_t positive = 0;
  int64_t negative = 0;

  [[nodiscard]] int64_t total() const { return positive + negative; }
  [[nodiscard]] int64_t magnitude() const { return positive - negative; }
};

/// The sums of each of the `rows` equal parts of a constant.
[[nodiscard]] std::vector<RowSum> row_sums(const Tensor& weights, int64_t rows);

}  // namespace itc::lir
