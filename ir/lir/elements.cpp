#include "ir/lir/elements.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

namespace itc::lir {
namespace {

static_assert(std::endian::native == std::endian::little, "Tensors are kept in the host's byte order.");

/// Calls `use` with a value of the integer type of that size.
auto with_type(int element_size, auto use) {
  switch (element_size) {
    case 1: return use(int8_t{});
    case 2: return use(int16_t{});
    case 4: return use(int32_t{});
    default: return use(int64_t{});
  }
}

template <class T>
T element(const std::byte* data, size_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

std::vector<int64_t> decode(std::span<const std::byte> data, int element_size) {
  return with_type(element_size, [&]<class T>(T) {
    std::vector<int64_t> values(data.size() / sizeof(T));
    for (size_t i = 0; i < values.size(); ++i) values[i] = element<T>(data.data(), i);
    return values;
  });
}

Bytes encode(std::span<const int64_t> values, int element_size) {
  return with_type(element_size, [&]<class T>(T) {
    Bytes data(values.size() * sizeof(T));
    for (size_t i = 0; i < values.size(); ++i) std::memcpy(&data[i * sizeof(T)], &values[i], sizeof(T));
    return data;
  });
}

bool all_in_range(std::span<const std::byte> data, const Tensor& tensor) {
  return with_type(element_size(tensor), [&]<class T>(T) {
    T low = std::numeric_limits<T>::max();
    T high = std::numeric_limits<T>::min();
    for (size_t i = 0; i < data.size() / sizeof(T); ++i) {
      const T value = element<T>(data.data(), i);
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    return low >= tensor.quantizer.min && high <= tensor.quantizer.max;
  });
}

std::vector<RowSum> row_sums(const Tensor& weights, int64_t rows) {
  return with_type(element_size(weights), [&]<class T>(T) {
    const int64_t depth = weights.count() / rows;
    std::vector<RowSum> sums(rows);
    for (int64_t row = 0; row < rows; ++row) {
      RowSum sum;
      for (int64_t i = row * depth; i < (row + 1) * depth; ++i) {
        const T value = element<T>(weights.data.data(), i);
        sum.positive += std::max<T>(value, 0);
        sum.negative += std::min<T>(value, 0);
      }
      sums[row] = sum;
    }
    return sums;
  });
}

}  // namespace itc::lir
