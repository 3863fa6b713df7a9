#include "lowering/constant_channels.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>
#include <random>

#include "ir/lir/interpreter.hpp"
#include "lowering/lower.hpp"
#include "tests/lowering/model.hpp"

namespace itc::test {
namespace {

struct PrunableModel : Model {
  /// Gives the newest convolution a ReLU, and makes its first channels that constant.
  ValueId with_constant_channels(ValueId y, int64_t count, double value) {
    hir::Weights& weights = last<hir::Conv>().weights;
    weights.values.slice(0, 0, count).zero_();
    weights.bias.slice(0, 0, count).fill_(value);
    graph.nodes.back().clamp.low = 0;
    return y;
  }

  /// How many channels go, after checking that the outputs stay the same for the samples and for random bytes.
  [[nodiscard]] int64_t removed(const Precision& precision = {}) const {
    const lir::Program program = lowering::lower(quantized(precision)).program;
    const std::optional<lowering::Pruned> pruned = lowering::without_constant_channels(program);
    if (!pruned) return 0;
    std::mt19937 random(1);
    for (int64_t run = 0; run < 8 * kSamples; ++run) {
      std::vector<lir::Bytes> inputs = stored_sample(program, run % kSamples);
      if (run >= kSamples) std::ranges::generate(inputs[0], [&] { return static_cast<std::byte>(random()); });
      const bool is_same =
          std::ranges::equal(lir::Interpreter(program).run(inputs), lir::Interpreter(pruned->program).run(inputs), {},
                             &lir::Result::data, &lir::Result::data);
      BOOST_TEST(is_same);
    }
    return pruned->channels;
  }

  ValueId image = normal({1, 3, 6, 6});
};

BOOST_FIXTURE_TEST_SUITE(constant_channels, PrunableModel)

BOOST_AUTO_TEST_CASE(constants_pass_through_channelwise_operators_into_the_next_bias) {
  const ValueId x = with_constant_channels(conv(image, 7, 1), 3, 0.7);
  const ValueId y = with_constant_channels(conv(image, 7, 3, 1), 2, -5);
  const ValueId z = pool(batch_norm(conv(binary(Function::Add, x, y), 7, 3, 0, 7)), hir::Pool::Kind::Max, 2, 2);
  output(linear(reshape(pool(z, hir::Pool::Kind::Average, 2, 1), {1, 7}), 3));
  output(linear(reshape(z, {1, 28}), 3));
  output(conv(reduce(hir::Reduce::Kind::Mean, z, {2}), 3, 1));
  BOOST_TEST(removed({.bits = {16}, .weight_bits = 16}) == 2);
  output(conv(unary(Function::Silu, z), 3, 1));
  BOOST_TEST(removed() == 2);
}

BOOST_AUTO_TEST_CASE(a_constant_that_differs_from_the_padding_stays) {
  const ValueId x = with_constant_channels(conv(image, 7, 1), 3, 0.7);
  output(conv(x, 3, 3, 1));
  const ValueId y = with_constant_channels(conv(image, 7, 1), 3, 0.7);
  output(conv(conv(y, 7, 3, 1, 7), 3, 1));
  const ValueId z = with_constant_channels(conv(image, 7, 1), 3, 0.7);
  output(conv(pool(z, hir::Pool::Kind::Average, 3, 1, 1), 3, 1));
  BOOST_TEST(removed() == 0);
  output(conv(with_constant_channels(conv(image, 7, 1), 3, -1), 3, 3, 1));
  BOOST_TEST(removed() == 3);
}

BOOST_AUTO_TEST_CASE(a_channel_goes_with_its_only_reader_and_counts_stay_multiples_of_four) {
  output(conv(with_constant_channels(conv(conv(image, 16, 1), 16, 3, 1, 16), 11, 0.3), 3, 1));
  BOOST_TEST(removed() == 8);
}

BOOST_AUTO_TEST_CASE(unread_channels_go) {
  output(conv(conv(image, 7, 1), 3, 3, 1));
  last<hir::Conv>().weights.values.slice(1, 2, 4).zero_();
  BOOST_TEST(removed() == 2);
}

BOOST_AUTO_TEST_CASE(outputs_and_other_readers_keep_their_channels) {
  const ValueId x = with_constant_channels(conv(image, 7, 1), 3, -1);
  output(conv(x, 3, 1));
  output(add(hir::Softmax{1}, {x}));
  const ValueId y = with_constant_channels(conv(image, 7, 6), 7, -1);
  output(conv(y, 3, 1));
  output(y);
  BOOST_TEST(removed() == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::test
