#pragma once

// Real factors as integer multipliers over a shared power of two. A factor that is a power of two gives a multiplier
// that is one too.

#include <cstdint>
#include <span>
#include <vector>

#include "scaling/quantizer.hpp"

namespace itc {

/// Factor i is multipliers[i] / 2^shift.
struct FixedPoint {
  std::vector<int32_t> multipliers;
  std::vector<int64_t> offsets;  ///< Of lines and sums only. They hold the zero points and the half that rounds.
  int shift = 0;
};

/// For `round_shift(v * multipliers[i], shift)` within 64 bits, where |v| is at most bounds[i] and no factor is
/// negative. With an output of up to 8 bits, multipliers have 15 significant bits and the largest fills 31 bits.
[[nodiscard]] FixedPoint fit_factors(std::span<const double> factors, std::span<const double> bounds, int output_bits);

/// `slope * (x - its zero point) + intercept`, in steps of the output.
struct Line {
  double slope = 1;
  double intercept = 0;
};

/// For `(x * multipliers[i] + offsets[i]) >> shift`. From 8 bits to 8 bits it fits 32 bits wherever that loses nothing.
[[nodiscard]] FixedPoint fit_lines(std::span<const Line> lines, const Quantizer& x, const Quantizer& y);

/// For `(a * multipliers[0] + b * multipliers[1] + offsets[0]) >> shift`, which is the sum of a and b in steps of y.
/// If all three have up to 8 bits, the multipliers fit 16 bits and the sum fits 32.
[[nodiscard]] FixedPoint fit_sum(const Quantizer& a, const Quantizer& b, bool subtract, const Quantizer& y);

/// One unit times this factor crosses the output's whole range, so that any larger factor gives the same result.
[[nodiscard]] double saturating_factor(int output_bits);

/// The largest magnitude of a stored integer plus that of the zero point, for any value of the storage type.
[[nodiscard]] double largest_magnitude(const Quantizer& quantizer);

}  // namespace itc
