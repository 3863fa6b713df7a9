#include <boost/test/unit_test.hpp>

#include "tests/export/c/check.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {

using Compiler = device::Toolchain::Compiler;

BOOST_AUTO_TEST_SUITE(generic)

BOOST_AUTO_TEST_CASE(every_operator_is_exact_and_passes_the_sanitizers) {
  for (const uint64_t seed : seeds(1)) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      const lir::Program program = lir::testing::random_nodes(seed, lir::testing::operator_names(), 2);
      check_c(program, {}, {.compiler = Compiler::Gcc, .optimization = "-O0", .sanitize = true});
      check_c(program, {}, {.compiler = Compiler::Clang});
    }
  }
}

BOOST_AUTO_TEST_CASE(chains_are_exact) {
  for (const uint64_t seed : seeds(2)) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      check_c(lir::testing::random_network(100 + seed, 10), {.ram_budget = 1}, {.compiler = Compiler::Gcc});
    }
  }
}

BOOST_AUTO_TEST_CASE(narrow_weights_are_packed) {
  lir::testing::ProgramMaker maker(1);
  const lir::Window window = lir::testing::ProgramMaker::window(5, 3, 1, 1);
  int64_t weights = 0;
  for (const auto& [bits, channels, groups] : {std::array{2, 67, 1}, {3, 66, 2}, {4, 129, 1}}) {
    const lir::TensorId x = maker.input({1, 5, 5, channels}, maker.quantizer(bits == 3 ? 16 : 8));
    maker.conv({.rows = window, .columns = window, .in_channels = channels, .out_channels = 62, .groups = groups}, x,
               bits, 8);
    weights += 9 * 62 * channels / groups;
  }
  const Source source =
      check_c(maker.finish(), {}, {.compiler = Compiler::Gcc, .optimization = "-O0", .sanitize = true});
  BOOST_TEST(source.cost.flash_bytes < weights * 0.7);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
