#include "scaling/int_scaling.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "scaling/quantizer.hpp"

using namespace itc;

BOOST_AUTO_TEST_CASE(ranges_are_those_of_twos_complement) {
  BOOST_TEST(min_int(true, false, 8) == std::numeric_limits<int8_t>::min());
  BOOST_TEST(max_int(true, false, 16) == std::numeric_limits<int16_t>::max());
  BOOST_TEST(min_int(true, false, 32) == std::numeric_limits<int32_t>::min());
  BOOST_TEST(max_int(false, false, 32) == std::numeric_limits<uint32_t>::max());
  BOOST_TEST(min_int(false, false, 4) == 0);
  BOOST_CHECK_THROW((void)min_int(true, false, 0), std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(a_narrow_range_drops_one_end) {
  BOOST_TEST(min_int(true, true, 8) == -127);
  BOOST_TEST(max_int(true, true, 8) == 127);
  BOOST_TEST(min_int(false, true, 8) == 0);
  BOOST_TEST(max_int(false, true, 8) == 254);
}

BOOST_AUTO_TEST_CASE(scalings_give_the_integer_of_the_threshold) {
  BOOST_TEST(IntScaling(true, true)(8) == 127);
  BOOST_TEST(IntScaling(false, true)(8) == 128);
  BOOST_TEST(IntScaling(true, false)(8) == 254);
  BOOST_TEST(IntScaling(false, false)(1) == 1);
  BOOST_TEST(PowerOfTwoIntScaling(true)(8) == 128);
  BOOST_TEST(PowerOfTwoIntScaling(false)(32) == 4294967296);
}

BOOST_AUTO_TEST_CASE(signedness_of_the_call_wins_and_must_be_given) {
  BOOST_TEST(IntScaling(false, true)(8, false) == 255);
  BOOST_TEST(PowerOfTwoIntScaling(false)(8, true) == 128);
  BOOST_TEST(IntScaling(true)(4, true) == 7);
  BOOST_CHECK_THROW((void)IntScaling(true)(8), std::invalid_argument);
  BOOST_CHECK_THROW((void)PowerOfTwoIntScaling()(at::scalar_tensor(8)), std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(tensors_agree_with_numbers) {
  const at::Tensor widths = at::arange(1, 33, at::kDouble);
  for (const bool is_signed : {false, true}) {
    for (const bool narrow : {false, true}) {
      for (int bits = 1; bits <= 32; ++bits) {
        const auto at_bits = [&](const at::Tensor& all) { return all[bits - 1].item<int64_t>(); };
        BOOST_TEST(at_bits(min_int(is_signed, narrow, widths)) == min_int(is_signed, narrow, bits));
        BOOST_TEST(at_bits(max_int(is_signed, narrow, widths)) == max_int(is_signed, narrow, bits));
        BOOST_TEST(at_bits(IntScaling(narrow, is_signed)(widths)) == IntScaling(narrow, is_signed)(bits));
        BOOST_TEST(at_bits(PowerOfTwoIntScaling(is_signed)(widths)) == PowerOfTwoIntScaling(is_signed)(bits));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_quantizer_rounds_ties_to_even_and_saturates) {
  const Quantizer quantizer{.scale = 0.5F, .zero_point = 3, .min = -8, .max = 7, .bits = 4};
  BOOST_TEST(quantizer.quantize(0.25F) == 3);
  BOOST_TEST(quantizer.quantize(0.75F) == 5);
  BOOST_TEST(quantizer.quantize(1e30F) == 7);
  BOOST_TEST(quantizer.quantize(-std::numeric_limits<float>::infinity()) == -8);
  BOOST_TEST(quantizer.dequantize(-1) == -2.0F);
}
