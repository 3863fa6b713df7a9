#include <boost/test/unit_test.hpp>

#include "tests/export/c/check.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {
namespace {

using lir::testing::ProgramMaker;

constexpr int64_t kPlenty = 1 << 30;

lir::Program layer_3x3(uint64_t seed, int weight_bits) {
  ProgramMaker maker(seed);
  const int64_t pad = maker.between(0, 2);
  const lir::Conv conv{.batch = maker.between(1, 2),
                       .rows = ProgramMaker::window(maker.between(7, 10) + 2 - 2 * pad, 3, 1, pad),
                       .columns = ProgramMaker::window(maker.between(14, 37) + 2 - 2 * pad, 3, 1, pad),
                       .in_channels = maker.pick({64, 67, 128, 136}),
                       .out_channels = maker.pick({60, 64})};
  const Shape shape = {conv.batch, conv.rows.input, conv.columns.input, conv.in_channels};
  maker.conv(conv, maker.input(shape, maker.quantizer(8)), weight_bits, maker.pick({8, 8, 16}));
  return maker.finish();
}

bool is_winograd(const Source& source) { return source.code.find("itc_winograd") != std::string::npos; }

}  // namespace

BOOST_AUTO_TEST_SUITE(cortex_m4)

BOOST_AUTO_TEST_CASE(winograd_is_exact_on_transformed_weights) {
  for (const uint64_t seed : seeds(1)) {
    for (const int bits : {4, 8}) {
      BOOST_TEST(is_winograd(check_c(layer_3x3(seed + bits, bits), {"model", "cortex-m4", kPlenty, kPlenty})));
    }
  }
}

BOOST_AUTO_TEST_CASE(winograd_is_exact_on_plain_and_packed_weights) {
  for (const uint64_t seed : seeds(1)) {
    for (const int bits : {2, 3, 4, 5, 8}) {
      BOOST_TEST_CONTEXT(bits << " bits, seed " << seed) {
        const lir::Program program = layer_3x3(10 * seed + bits, bits);
        const int64_t packed_bytes = program.tensors[program.nodes[0].inputs[1]].count() * 2 / (16 / bits);
        const auto& conv = std::get<lir::Conv>(program.nodes[0].op);
        const int64_t padding_row_bytes = conv.columns.input * conv.in_channels;
        const int64_t budget = packed_bytes * 9 / 8 + padding_row_bytes + 8000;
        const Source source = check_c(program, {"model", "cortex-m4", kPlenty, budget});
        BOOST_TEST(is_winograd(source));
        BOOST_TEST(source.cost.flash_bytes <= budget);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_1d_layer_overwrites_its_input) {
  for (const int64_t stride : {1, 2}) {
    ProgramMaker maker(stride);
    const lir::TensorId x = maker.input({1, 1, 1000, 16}, maker.quantizer(8));
    maker.conv({.columns = ProgramMaker::window(1000, 9, stride, 4), .in_channels = 16, .out_channels = 20}, x, 8, 8);
    BOOST_TEST(check_c(maker.finish(), {"model", "cortex-m4", 1}).cost.arena_bytes < 22000);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
