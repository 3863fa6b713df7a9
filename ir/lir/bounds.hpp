#pragma once

// Intervals that values provably stay in, in arithmetic that cannot itself overflow.

#include <algorithm>
#include <cstdint>

#include "ir/lir/elements.hpp"

namespace itc::lir {

using Int128 = __int128;

struct Interval {
  Int128 low = 0;
  Int128 high = 0;

  [[nodiscard]] static Interval of(Int128 value) { return {value, value}; }
  [[nodiscard]] static Interval of_bits(int bits) {
    return {-(Int128{1} << (bits - 1)), (Int128{1} << (bits - 1)) - 1};
  }
  [[nodiscard]] static Interval of_type(const Tensor& tensor) { return of_bits(8 * element_size(tensor)); }
  [[nodiscard]] static Interval of_range(const Tensor& tensor) { return {tensor.quantizer.min, tensor.quantizer.max}; }
  /// From min to max, less the zero point.
  [[nodiscard]] static Interval of_steps(const Quantizer& quantizer) {
    return {Int128{quantizer.min} - quantizer.zero_point, Int128{quantizer.max} - quantizer.zero_point};
  }
  /// Any value of the tensor's type, less its zero point.
  [[nodiscard]] static Interval centered(const Tensor& tensor) {
    return of_type(tensor) + of(-Int128{tensor.quantizer.zero_point});
  }

  [[nodiscard]] bool within(const Interval& outer) const { return low >= outer.low && high <= outer.high; }
  [[nodiscard]] bool fits(int bits) const { return within(of_bits(bits)); }
  /// For a term that a partial sum may not hold yet.
  [[nodiscard]] Interval or_zero() const { return {std::min<Int128>(low, 0), std::max<Int128>(high, 0)}; }

  friend Interval operator+(const Interval& a, const Interval& b) { return {a.low + b.low, a.high + b.high}; }
  friend Interval operator*(const Interval& a, const Interval& b) {
    const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return {low, high};
  }
  friend Interval operator*(const Interval& a, Int128 factor) { return a * of(factor); }
  /// The dot product of a row of weights with any values from the interval.
  friend Interval operator*(const Interval& x, const RowSum& row) { return x * row.positive + x * row.negative; }
};

/// Whether every partial sum of one channel of a Conv fits 32 bits, with zx subtracted or folded into the bias.
[[nodiscard]] inline bool conv_sum_fits_32_bits(const Tensor& x, const RowSum& row, int64_t bias) {
  const Int128 folded = bias - Int128{x.quantizer.zero_point} * row.total();
  return (Interval::of(bias).or_zero() + Interval::centered(x) * row).fits(32) &&
         (Interval::of(folded).or_zero() + Interval::of_type(x) * row).fits(32);
}

/// The sums of a MatMul whose operands stay from their min to their max.
[[nodiscard]] inline Interval matmul_sum(const Quantizer& a, const Quantizer& b, int64_t depth) {
  return Interval::of_steps(a) * Interval::of_steps(b) * depth;
}

/// Whether every partial sum of a MatMul fits 32 bits, with or without the zero points.
[[nodiscard]] inline bool matmul_sum_fits_32_bits(const Tensor& a, const Tensor& b, int64_t depth) {
  return (Interval::centered(a) * Interval::centered(b) * depth).fits(32) &&
         (Interval::of_type(a) * Interval::of_type(b) * depth).fits(32);
}

}  // namespace itc::lir
