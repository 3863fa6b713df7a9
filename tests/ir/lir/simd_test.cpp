#include <boost/test/unit_test.hpp>

#include "ir/lir/interpreter.hpp"
#include "ir/lir/simd/offer.hpp"
#include "tests/lir_support/vector_programs.hpp"

namespace itc::lir::testing {
namespace {

std::vector<Bytes> all_tensors(const Program& program, const Interpreter& interpreter, uint64_t input_seed) {
  std::vector<Bytes> tensors(program.tensors.size());
  std::ignore = interpreter.run(random_inputs(program, input_seed),
                                [&](TensorId id, auto data) { tensors[id].assign(data.begin(), data.end()); });
  return tensors;
}

/// Compares each instruction set that runs here with the portable kernels, on extreme and random inputs.
void check_against_portable(const Program& program) {
  const Interpreter portable(program, Isa::Portable);
  for (const uint64_t seed : {0, 1, 2, 3}) {
    const std::vector<Bytes> expected = all_tensors(program, portable, seed);
    for (const Isa isa : {Isa::Avx512, Isa::Avx2, Isa::Neon}) {
      if (!host_runs(isa)) continue;
      const std::vector<Bytes> found = all_tensors(program, Interpreter(program, isa), seed);
      for (const Node& node : program.nodes) {
        BOOST_TEST((found[node.outputs[0]] == expected[node.outputs[0]]),
                   node.layer << " in instruction set " << static_cast<int>(isa) << " on input " << seed);
      }
    }
  }
}

double share_with_vector_kernels(const Program& program) {
  const auto has_one = [&](const Node& node) { return simd::offer(program, node, {Isa::Avx512}).has_value(); };
  return static_cast<double>(std::ranges::count_if(program.nodes, has_one)) / std::ssize(program.nodes);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(vector_kernels)

BOOST_AUTO_TEST_CASE(equal_the_portable_ones_around_each_tile_size) {
  for (const Program& program : {tile_edge_convolutions(1, 300), tile_edge_products(2, 200), tile_edge_rows(3, 100)}) {
    BOOST_TEST(share_with_vector_kernels(program) > 0.95);
    check_against_portable(program);
  }
}

BOOST_AUTO_TEST_CASE(winograd_equals_the_portable_kernel) {
  const Program program = patched_convolutions(5, 60);
  const auto transforms = [&](const Node& node) {
    return simd::offer(program, node, {Isa::Avx2}).value_or(simd::Offer{}).transforms_weights;
  };
  BOOST_TEST(std::ranges::count_if(program.nodes, transforms) > 20);
  check_against_portable(program);
}

BOOST_AUTO_TEST_CASE(winograd_takes_only_sums_that_it_can_recover) {
  for (const int64_t channels : {227, 228}) {
    ProgramMaker maker(0);
    const Window window = ProgramMaker::window(16, 3, 1, 1);
    const TensorId x = maker.input({1, 16, 16, channels}, {.min = -128, .max = 127, .bits = 8});
    const Conv op{
        1, window, window, channels, 16, 1, std::vector<int32_t>(channels), Shape(16), std::vector(16, 1 << 14), 33};
    const Quantizer bytes = maker.tensor(x).quantizer;
    maker.node(op, {x, maker.constant({16, 3, 3, channels}, bytes, Shape(144 * channels, -128))}, {1, 16, 16, 16},
               bytes);
    const Program program = maker.finish();
    BOOST_TEST(simd::offer(program, program.nodes[0], {Isa::Avx2})->transforms_weights == (channels == 227));
    check_against_portable(program);
  }
}

BOOST_AUTO_TEST_CASE(equal_the_portable_ones_for_any_geometry) {
  check_against_portable(random_nodes(4, operator_names(), 300));
  for (uint64_t seed = 0; seed < 8; ++seed) check_against_portable(random_network(seed, 10));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::lir::testing
