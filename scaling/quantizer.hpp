#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace itc {

/// Maps reals to integers: real = scale * (integer - zero_point), for integers from min to max.
/// The integers are always signed; an unsigned range of n bits is stored lower by 2^(n-1), zero point included.
struct Quantizer {
  float scale = 1;
  int32_t zero_point = 0;
  int32_t min = std::numeric_limits<int32_t>::min();
  int32_t max = std::numeric_limits<int32_t>::max();
  int bits = 32;

  /// Indices, counts and token ids, which are never rounded.
  static constexpr Quantizer integers() { return {}; }
  static constexpr Quantizer booleans() { return {.min = 0, .max = 1, .bits = 1}; }

  /// Divides in float32 and rounds ties to even, as ONNX's QuantizeLinear does. NaN gives `min`.
  [[nodiscard]] int32_t quantize(float real) const {
    const double integer = static_cast<double>(std::nearbyint(real / scale)) + zero_point;
    return integer >= min ? static_cast<int32_t>(std::min<double>(integer, max)) : min;
  }

  [[nodiscard]] float dequantize(int32_t integer) const {
    return scale * static_cast<float>(int64_t{integer} - zero_point);
  }

  bool operator==(const Quantizer&) const = default;
};

}  // namespace itc
