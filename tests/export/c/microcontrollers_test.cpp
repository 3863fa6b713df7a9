#include <boost/test/data/test_case.hpp>
#include <boost/test/unit_test.hpp>

#include "export/c/target.hpp"
#include "ir/lir/elements.hpp"
#include "tests/export/c/check.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {
namespace {

using lir::testing::ProgramMaker;
using Compiler = device::Toolchain::Compiler;

auto cores() { return boost::unit_test::data::make({"cortex-m4", "cortex-m0", "rv32imc", "cortex-m55"}); }

lir::Window random_window(ProgramMaker& maker, int64_t longest) {
  const int64_t kernel = maker.pick({1, 1, 2, 3, 3, 3, 4, 5, 7});
  return ProgramMaker::window(maker.between(1, longest), kernel, maker.pick({1, 1, 1, 2, 3}),
                              maker.pick<int64_t>({0, kernel / 2, kernel / 2, kernel}), maker.pick({1, 1, 1, 2, 3}));
}

/// Sizes lie below, at and above those of tiles, unrolled loops and strips.
void add_random_conv(ProgramMaker& maker) {
  lir::Conv conv{
      .batch = maker.pick({1, 1, 1, 2}), .rows = random_window(maker, 5), .columns = random_window(maker, 30)};
  if (maker.one_in(3)) {
    conv.groups = conv.in_channels = conv.out_channels = maker.pick({2, 5, 8, 33, 260});
  } else {
    const bool is_pointwise = maker.one_in(3);
    if (is_pointwise) conv.rows = ProgramMaker::window(conv.rows.input, 1);
    if (is_pointwise) conv.columns = ProgramMaker::window(maker.pick<int64_t>({1, conv.columns.input}), 1);
    conv.groups = maker.pick({1, 1, 1, 1, 2, 3});
    conv.in_channels = conv.groups * (is_pointwise ? maker.between(1, 200) : maker.pick({1, 2, 3, 4, 7, 16, 18, 70}));
    conv.out_channels = conv.groups * maker.between(1, 19);
  }
  const Shape shape = {conv.batch, conv.rows.input, conv.columns.input, conv.in_channels};
  const lir::TensorId x = maker.input(shape, maker.quantizer(maker.pick({8, 8, 8, 4, 16})));
  maker.conv(conv, x, maker.pick({8, 8, 8, 8, 2, 3, 4, 4, 5, 6, 12}), maker.pick({8, 8, 8, 4, 12, 16}));
}

lir::Program random_convs(uint64_t seed, int count) {
  ProgramMaker maker(seed);
  for (int i = 0; i < count; ++i) add_random_conv(maker);
  return maker.finish();
}

/// Most weights of trained layers are small, so that long runs of products fit 16 bits, and a few are not.
lir::Program with_bell_shaped_weights(lir::Program program, uint64_t seed) {
  ProgramMaker random(seed);
  for (const lir::Node& node : program.nodes) {
    lir::Tensor& weights = program.tensors[node.inputs[1]];
    std::vector<int64_t> values = lir::values_of(weights);
    const int64_t divisor = random.pick({2, 3, 5, 9});
    for (int64_t& value : values) value /= random.one_in(20) ? 1 : divisor;
    weights.data = lir::encode(values, lir::element_size(weights));
  }
  return program;
}

lir::Program one_layer(const lir::Conv& conv, int weight_bits) {
  ProgramMaker maker(1);
  const Quantizer x{.zero_point = -128, .min = -128, .max = 127, .bits = 8};
  maker.conv(conv, maker.input({1, conv.rows.input, conv.columns.input, conv.in_channels}, x), weight_bits, 8);
  return maker.finish();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(microcontrollers)

BOOST_DATA_TEST_CASE(convolutions_are_exact_when_fastest_and_when_smallest, cores(), core) {
  for (const uint64_t seed : seeds(1)) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      const lir::Program program = random_convs(seed, 24);
      check_c(program, {.target = core, .ram_budget = 1 << 30, .flash_budget = 1 << 30});
      check_c(program, {.target = core, .ram_budget = 1, .flash_budget = 1});
    }
  }
}

BOOST_DATA_TEST_CASE(mostly_small_weights_are_exact, cores(), core) {
  for (const uint64_t seed : seeds(1)) {
    ProgramMaker maker(seed);
    for (int i = 0; i < 12; ++i) {
      const bool is_linear = i % 3 == 0;
      const lir::Window window = is_linear ? lir::Window{} : ProgramMaker::window(maker.between(3, 8), 3, 1, 1);
      lir::Conv conv{.rows = window,
                     .columns = window,
                     .in_channels = maker.between(1, is_linear ? 300 : 40),
                     .out_channels = maker.between(1, 90)};
      if (i % 3 == 1) conv.groups = conv.out_channels = conv.in_channels;
      maker.conv(conv, maker.input({1, window.input, window.input, conv.in_channels}, maker.quantizer(8)), 8, 8);
    }
    check_c(with_bell_shaped_weights(maker.finish(), seed),
            {.target = core, .ram_budget = 1 << 30, .flash_budget = 1 << 30});
  }
}

BOOST_DATA_TEST_CASE(every_operator_is_exact, cores(), core) {
  for (const uint64_t seed : seeds(1)) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      check_c(lir::testing::random_nodes(seed, lir::testing::operator_names(), 3), {.target = core});
    }
  }
}

BOOST_DATA_TEST_CASE(other_tuned_kernels_are_exact, cores(), core) {
  for (const uint64_t seed : seeds(1)) {
    for (const char* name :
         {"add", "multiply", "rescale", "table", "pool", "reduce", "matmul", "softmax", "normalize"}) {
      BOOST_TEST_CONTEXT(name << ", seed " << seed) {
        check_c(lir::testing::random_nodes(seed, {name}, 16),
                {.target = core, .ram_budget = 1 << 30, .flash_budget = 1 << 30});
      }
    }
  }
}

BOOST_DATA_TEST_CASE(every_compiler_and_level_gives_the_same_bits, cores(), core) {
  const lir::Program program =
      lir::testing::random_nodes(7, {"conv", "add", "pool", "matmul", "softmax", "normalize"}, 3);
  for (const Compiler compiler : {Compiler::Gcc, Compiler::Clang}) {
    for (const char* level : {"-O0", "-Os", "-O2"}) {
      check_c(program, {.target = core}, {.compiler = compiler, .optimization = level});
    }
  }
}

BOOST_DATA_TEST_CASE(narrow_weights_are_packed, cores(), core) {
  const lir::Window window = ProgramMaker::window(8, 3, 1, 1);
  const lir::Conv conv{.rows = window, .columns = window, .in_channels = 64, .out_channels = 64};
  for (const int bits : find_target(core).packed_bits) {
    const Source source = check_c(one_layer(conv, bits), {.target = core, .flash_budget = 1});
    const int weight_bytes = 64 * 64 * 9 * 4 / (32 / bits);
    BOOST_TEST(source.cost.flash_bytes < weight_bytes + 6000 * find_target(core).code_size);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
