#include <boost/test/unit_test.hpp>

#include "tests/export/c/check.hpp"
#include "tests/lir_support/vector_programs.hpp"

namespace itc::c::testing {
namespace {

using Compiler = device::Toolchain::Compiler;

/// Each call draws other layers, so that the targets and compilers together see many.
void check_target(const std::string& target, const device::Toolchain& toolchain, uint64_t salt) {
  using namespace lir::testing;
  for (const uint64_t seed : seeds(1)) {
    BOOST_TEST_CONTEXT(target << ", seed " << seed << ", salt " << salt) {
      check_c(tile_edge_layers(100 * seed + salt, 8), {.target = target}, toolchain);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(simd)

BOOST_AUTO_TEST_CASE(avx512_is_exact) {
  check_target("x86-avx512", {.compiler = Compiler::Gcc}, 1);
  check_target("x86-avx512", {.compiler = Compiler::Clang}, 2);
}

BOOST_AUTO_TEST_CASE(avx2_is_exact_on_haswell) {
  check_target("x86-avx2", {.compiler = Compiler::Gcc, .emulated_cpu = "Haswell"}, 3);
  check_target("x86-avx2", {.compiler = Compiler::Clang, .emulated_cpu = "Haswell"}, 4);
}

BOOST_AUTO_TEST_CASE(aarch64_is_exact_with_and_without_the_dot_product) {
  check_target("aarch64", {.compiler = Compiler::Gcc, .emulated_cpu = "cortex-a53"}, 5);
  check_target("aarch64", {.compiler = Compiler::Gcc, .emulated_cpu = "cortex-a76"}, 6);
  check_target("aarch64", {.compiler = Compiler::Clang, .emulated_cpu = "cortex-a53"}, 7);
}

BOOST_AUTO_TEST_CASE(no_kernel_reaches_outside_the_arena) {
  check_target(std::string(host_target()), {.compiler = Compiler::Clang, .optimization = "-O0", .sanitize = true}, 8);
  check_target(std::string(host_target()), {.compiler = Compiler::Gcc, .optimization = "-O0"}, 8);
}

BOOST_AUTO_TEST_CASE(a_budget_is_met_by_a_chain_of_vector_kernels) {
  lir::testing::ProgramMaker maker(1);
  lir::TensorId x = maker.input({1, 96, 40, 3}, maker.quantizer(8));
  const auto add_conv = [&](int64_t kernel, int64_t stride, int64_t channels, int64_t groups, int bits) {
    const Shape in = maker.tensor(x).shape;
    const auto window = [&](int64_t size) {
      return lir::testing::ProgramMaker::window(size, kernel, stride, kernel / 2);
    };
    x = maker.conv({1, window(in[1]), window(in[2]), in[3], channels, groups}, x, 8, bits);
  };
  add_conv(3, 1, 64, 1, 8);
  add_conv(5, 1, 64, 64, 16);
  add_conv(3, 2, 96, 1, 8);
  add_conv(1, 2, 8, 1, 8);
  const Source source = check_c(maker.finish(), {.target = "x86-avx2", .ram_budget = 150'000});
  BOOST_TEST(source.cost.arena_bytes <= 150'000);
  BOOST_TEST(source.code.find("itc_conv_row(") == std::string::npos);
  BOOST_TEST(source.code.find("itc_depthwise_row(") == std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
