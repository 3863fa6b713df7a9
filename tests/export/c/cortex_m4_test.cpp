#include <boost/test/unit_test.hpp>

#include "tests/export/c/check.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {

using lir::testing::ProgramMaker;

BOOST_AUTO_TEST_SUITE(cortex_m4)

BOOST_AUTO_TEST_CASE(winograd_is_exact) {
  for (const uint64_t seed : seeds(1)) {
    ProgramMaker maker(seed);
    for (int i = 0; i < 6; ++i) {
      const int64_t pad = maker.between(0, 2);
      const lir::Conv conv{.batch = maker.between(1, 2),
                           .rows = ProgramMaker::window(maker.between(7, 12) + 2 - 2 * pad, 3, 1, pad),
                           .columns = ProgramMaker::window(maker.between(7, 37) + 2 - 2 * pad, 3, 1, pad),
                           .in_channels = maker.pick({16, 19, 32, 136}),
                           .out_channels = maker.pick({12, 16, 20})};
      const Shape shape = {conv.batch, conv.rows.input, conv.columns.input, conv.in_channels};
      maker.conv(conv, maker.input(shape, maker.quantizer(8)), maker.pick({2, 3, 4, 5, 8, 8}), maker.pick({8, 8, 16}));
    }
    const lir::Program program = maker.finish();
    const Source fastest = check_c(program, {.target = "cortex-m4", .ram_budget = 1 << 30, .flash_budget = 1 << 30});
    // With less flash, weights are transformed as the layer runs.
    const Source leaner = check_c(program, {.target = "cortex-m4", .ram_budget = 1 << 30});
    BOOST_TEST(leaner.cost.flash_bytes < fastest.cost.flash_bytes);
    BOOST_TEST(fastest.code.find("itc_winograd") != std::string::npos);
    BOOST_TEST(leaner.code.find("ssub16 r12, r11") != std::string::npos);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
