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
                           .rows = ProgramMaker::window(2 * maker.between(4, 6) + 2 - 2 * pad, 3, 1, pad),
                           .columns = ProgramMaker::window(4 * maker.between(2, 9) + 2 - 2 * pad, 3, 1, pad),
                           .in_channels = maker.pick({16, 18, 32, 84}),
                           .out_channels = maker.pick({12, 16, 20})};
      const Shape shape = {conv.batch, conv.rows.input, conv.columns.input, conv.in_channels};
      maker.conv(conv, maker.input(shape, maker.quantizer(8)), maker.pick({4, 8}), maker.pick({8, 8, 16}));
    }
    const Source source =
        check_c(maker.finish(), {.target = "cortex-m4", .ram_budget = 1 << 30, .flash_budget = 1 << 30});
    BOOST_TEST(source.code.find("itc_winograd") != std::string::npos);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
