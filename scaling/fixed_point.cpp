#include "scaling/fixed_point.hpp"

#include <algorithm>
#include <cmath>

namespace itc {
namespace {

constexpr int kMaxShift = 62;

/// The largest shift that keeps `magnitude << shift` below 2^bits.
int headroom(double magnitude, int bits) { return magnitude > 0 ? bits - 1 - std::ilogb(magnitude) : kMaxShift; }

double round_to_bits(double value, int significant_bits) {
  const int shift = headroom(std::abs(value), significant_bits);
  return std::ldexp(std::round(std::ldexp(value, shift)), -shift);
}

int64_t fixed(double value, int shift) { return std::llround(std::ldexp(value, shift)); }

int64_t rounding_half(int shift) { return (int64_t{1} << shift) >> 1; }

/// Exact integer arithmetic needs no fraction bits, and the room that they take.
void drop_common_zeros(FixedPoint& result) {
  const auto is_even = [](int64_t value) { return value % 2 == 0; };
  while (result.shift > 0 && std::ranges::all_of(result.multipliers, is_even)) {
    for (int32_t& multiplier : result.multipliers) multiplier /= 2;
    for (int64_t& offset : result.offsets) offset >>= 1;
    --result.shift;
  }
}

/// A line through the input nearest to its zero, where rounding or limiting the slope does least harm.
struct PivotedLine {
  double slope = 0;
  int64_t pivot = 0;
  double value = 0;
};

PivotedLine pivoted(const Line& line, const Quantizer& x, const Quantizer& y) {
  const double zero = x.zero_point - (line.slope == 0 ? 0 : std::round(line.intercept / line.slope));
  const double pivot = std::clamp<double>(zero, x.min, x.max);
  const double value = line.intercept + line.slope * (pivot - x.zero_point);
  const double steepest = saturating_factor(y.bits);
  const double farthest = std::ldexp(1.0, y.bits + 1);
  return {std::clamp(line.slope, -steepest, steepest), static_cast<int64_t>(pivot),
          std::clamp(value, -farthest, farthest)};
}

}  // namespace

double saturating_factor(int output_bits) { return std::ldexp(1.0, std::min(output_bits + 2, 30)); }

double largest_magnitude(const Quantizer& quantizer) {
  const int storage_bits = quantizer.bits <= 8 ? 8 : quantizer.bits <= 16 ? 16 : 32;
  return std::ldexp(1.0, storage_bits - 1) + std::abs(static_cast<double>(quantizer.zero_point));
}

FixedPoint fit_factors(std::span<const double> factors, std::span<const double> bounds, int output_bits) {
  const int significant_bits = output_bits <= 8 ? 15 : 31;
  std::vector<double> rounded;
  FixedPoint result{.shift = kMaxShift};
  for (size_t i = 0; i < factors.size(); ++i) {
    rounded.push_back(round_to_bits(std::min(factors[i], saturating_factor(output_bits)), significant_bits));
    // A product below 4/3 * 2^62 leaves room for the half that rounds it.
    result.shift = std::min({result.shift, headroom(rounded[i], 31), headroom(0.75 * rounded[i] * bounds[i], 62)});
  }
  result.shift = std::max(result.shift, 0);
  for (const double factor : rounded) result.multipliers.push_back(static_cast<int32_t>(fixed(factor, result.shift)));
  if (output_bits > 16) drop_common_zeros(result);
  return result;
}

FixedPoint fit_lines(std::span<const Line> lines, const Quantizer& x, const Quantizer& y) {
  std::vector<PivotedLine> fitted;
  double steepest = 0;
  double largest_sum = 0;
  for (const Line& line : lines) {
    const auto [slope, pivot, value] = fitted.emplace_back(pivoted(line, x, y));
    steepest = std::max(steepest, std::abs(slope));
    const double reach = largest_magnitude(x) + std::abs(static_cast<double>(pivot));
    largest_sum = std::max(largest_sum, std::abs(slope) * reach + std::abs(value) + std::abs(y.zero_point) + 1);
  }
  // With 12 fraction bits, rounding the slope moves no 8-bit input's result by more than 1/32 of a step.
  constexpr int kEnoughFractionBits = 12;
  const auto shift_for = [&](int multiplier_bits, int sum_bits) {
    return std::min(headroom(round_to_bits(steepest, multiplier_bits), multiplier_bits),
                    headroom(largest_sum, sum_bits));
  };
  const bool is_short = x.bits <= 8 && y.bits <= 8 && shift_for(15, 30) >= kEnoughFractionBits;
  FixedPoint result{.shift = std::max(is_short ? shift_for(15, 30) : shift_for(31, 61), 0)};
  for (const auto& [slope, pivot, value] : fitted) {
    const int64_t multiplier = fixed(slope, result.shift);
    result.multipliers.push_back(static_cast<int32_t>(multiplier));
    result.offsets.push_back(fixed(value + y.zero_point, result.shift) + rounding_half(result.shift) -
                             multiplier * pivot);
  }
  if (x.bits > 16 || y.bits > 16) drop_common_zeros(result);
  return result;
}

FixedPoint fit_sum(const Quantizer& a, const Quantizer& b, bool subtract, const Quantizer& y) {
  const bool is_short = std::max({a.bits, b.bits, y.bits}) <= 8;
  const int multiplier_bits = is_short ? 15 : 29;
  const double factor_a = static_cast<double>(a.scale) / y.scale;
  const double factor_b = static_cast<double>(b.scale) / y.scale;
  const int scaling = std::min(headroom(round_to_bits(std::max(factor_a, factor_b), multiplier_bits), multiplier_bits),
                               headroom(std::abs(y.zero_point) + 1.0, is_short ? 30 : 60));
  // Factors too large for the multipliers shrink together: whatever does not cancel still saturates.
  FixedPoint result{.shift = std::max(scaling, 0)};
  const int64_t multiplier_a = fixed(factor_a, scaling);
  const int64_t multiplier_b = fixed(subtract ? -factor_b : factor_b, scaling);
  result.multipliers = {static_cast<int32_t>(multiplier_a), static_cast<int32_t>(multiplier_b)};
  result.offsets = {fixed(y.zero_point, result.shift) + rounding_half(result.shift) - multiplier_a * a.zero_point -
                    multiplier_b * b.zero_point};
  if (y.bits > 16) drop_common_zeros(result);
  return result;
}

}  // namespace itc
