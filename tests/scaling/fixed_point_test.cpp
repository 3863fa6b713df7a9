#include "scaling/fixed_point.hpp"

#include <algorithm>
#include <bit>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <random>

namespace itc {
namespace {

Quantizer quantizer_of(int bits, double scale, int32_t zero_point) {
  return {static_cast<float>(scale), zero_point, -(1 << (bits - 1)), (1 << (bits - 1)) - 1, bits};
}

/// How many steps an integer result is from the real one, once both are clamped.
double error_of(int64_t integer, double steps, const Quantizer& y) {
  return std::abs(std::clamp<double>(integer, y.min, y.max) - std::clamp<double>(steps + y.zero_point, y.min, y.max));
}

struct Random {
  double decades(double low, double high) { return std::pow(10, std::uniform_real_distribution(low, high)(engine)); }
  double sign() { return engine() % 2 == 0 ? 1 : -1; }
  int32_t byte() { return static_cast<int32_t>(engine() % 256) - 128; }
  std::mt19937 engine{1};
};

BOOST_FIXTURE_TEST_SUITE(fixed_point, Random)

BOOST_AUTO_TEST_CASE(factors_for_8_bits_have_15_significant_bits_and_a_long_shift) {
  for (int trial = 0; trial < 1000; ++trial) {
    const std::vector<double> factors{decades(-4, -0.61), decades(-4, -0.61)};
    const FixedPoint fit = fit_factors(factors, std::vector{0x1p31, 0x1p31}, 8);
    BOOST_REQUIRE(fit.shift >= 33);
    for (size_t i = 0; i < factors.size(); ++i) {
      const auto multiplier = static_cast<uint32_t>(fit.multipliers[i]);
      BOOST_REQUIRE(multiplier >> std::countr_zero(multiplier) < 1U << 15);
      BOOST_REQUIRE(std::abs(std::ldexp(multiplier, -fit.shift) / factors[i] - 1) <= 0x1p-15);
    }
  }
}

BOOST_AUTO_TEST_CASE(lines_of_any_slope_round_correctly) {
  double worst = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Quantizer x = quantizer_of(8, 1, byte());
    const Quantizer y = quantizer_of(trial % 2 == 0 ? 8 : 16, 1, byte());
    const std::vector<Line> lines{{sign() * decades(-9, 9), sign() * decades(-2, 10)}, {sign() * decades(-1, 1), 3.3}};
    const FixedPoint fit = fit_lines(lines, x, y);
    for (size_t i = 0; i < lines.size(); ++i) {
      for (int64_t value = x.min; value <= x.max; ++value) {
        const double exact = lines[i].slope * static_cast<double>(value - x.zero_point) + lines[i].intercept;
        worst = std::max(worst, error_of((value * fit.multipliers[i] + fit.offsets[i]) >> fit.shift, exact, y));
      }
    }
  }
  BOOST_TEST(worst <= 0.54);
}

BOOST_AUTO_TEST_CASE(sums_of_8_bits_fit_16_bit_multipliers_and_32_bits) {
  for (int trial = 0; trial < 5000; ++trial) {
    const Quantizer a = quantizer_of(8, decades(-9, 0.5), byte());
    const Quantizer b = quantizer_of(8, decades(-9, 0.5), byte());
    const Quantizer y = quantizer_of(8, 1, byte());
    const FixedPoint fit = fit_sum(a, b, true, y);
    const int64_t first = byte();
    const int64_t second = byte();
    const int64_t sum = first * fit.multipliers[0] + second * fit.multipliers[1] + fit.offsets[0];
    BOOST_REQUIRE(std::max(fit.multipliers[0], -fit.multipliers[1]) < 1 << 15);
    BOOST_REQUIRE(sum == static_cast<int32_t>(sum));
    BOOST_REQUIRE(error_of(sum >> fit.shift, a.dequantize(first) - b.dequantize(second), y) <= 0.54);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc
