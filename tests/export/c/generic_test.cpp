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

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
