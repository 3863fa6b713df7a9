#include <boost/test/unit_test.hpp>

#include "tests/export/c/check.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {
namespace {

using lir::TensorId;
using lir::testing::ProgramMaker;

constexpr int64_t kSide = 32;
constexpr int64_t kChannels = 16;
constexpr int64_t kTensorBytes = kSide * kSide * kChannels;

TensorId conv3x3(ProgramMaker& maker, TensorId x) {
  const lir::Window window = ProgramMaker::window(kSide, 3, 1, 1);
  return maker.conv({.rows = window, .columns = window, .in_channels = kChannels, .out_channels = kChannels}, x, 8, 8);
}

lir::Program residual_blocks(int count) {
  ProgramMaker maker(1);
  const Shape shape = {1, kSide, kSide, kChannels};
  const lir::View dense{0, dense_strides(shape)};
  TensorId x = maker.input(shape, maker.quantizer(8));
  for (int i = 0; i < count; ++i) x = maker.add({shape, dense, dense}, x, conv3x3(maker, conv3x3(maker, x)), 8);
  return maker.finish();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(plan)

BOOST_AUTO_TEST_CASE(networks_are_exact_in_the_least_memory) {
  for (const uint64_t seed : seeds(4)) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      check_c(lir::testing::random_network(seed, 12), {.target = "cortex-m4", .ram_budget = 1});
    }
  }
}

BOOST_AUTO_TEST_CASE(residual_blocks_need_little_more_than_one_tensor) {
  const Source source = check_c(residual_blocks(3), {.target = "cortex-m4", .ram_budget = 1});
  BOOST_TEST(source.cost.arena_bytes < kTensorBytes * 5 / 4);
}

BOOST_AUTO_TEST_CASE(without_budgets_speed_costs_limited_memory) {
  const lir::Program program = residual_blocks(3);
  const Cost usual = emit(program, {"model", "cortex-m4"}).cost;
  BOOST_TEST(usual.arena_bytes < 1.7 * emit(program, {"model", "cortex-m4", 1}).cost.arena_bytes);
  BOOST_TEST(usual.flash_bytes < emit(program, {"model", "cortex-m4", {}, 1 << 20}).cost.flash_bytes * 0.7);
}

BOOST_AUTO_TEST_CASE(budgets_are_met_at_a_cost_in_cycles) {
  const lir::Program program = residual_blocks(2);
  const auto cycles = [](const Cost& cost) {
    int64_t sum = 0;
    for (const NodeCost& node : cost.nodes) sum += node.cycles;
    return sum;
  };
  const Cost roomy = emit(program, {"model", "cortex-m4", 1 << 20, 1 << 20}).cost;
  const Cost least_ram = emit(program, {"model", "cortex-m4", 1, 1 << 20}).cost;
  const Cost least_flash = emit(program, {"model", "cortex-m4", 1 << 20, 1}).cost;
  BOOST_TEST(least_ram.arena_bytes < roomy.arena_bytes);
  BOOST_TEST(least_flash.flash_bytes < roomy.flash_bytes);
  BOOST_TEST(cycles(roomy) < cycles(least_ram));
  BOOST_TEST(cycles(roomy) < cycles(least_flash));

  const int64_t ram = least_ram.arena_bytes + 4000;
  const int64_t flash = least_flash.flash_bytes + 4000;
  const Cost both = check_c(program, {"model", "cortex-m4", ram, flash}).cost;
  BOOST_TEST(both.arena_bytes + both.stack_bytes <= ram);
  BOOST_TEST(both.flash_bytes <= flash);
}

BOOST_AUTO_TEST_CASE(slices_and_concatenations_are_views) {
  ProgramMaker maker(1);
  const Quantizer quantizer{.min = -128, .max = 127, .bits = 8};
  const TensorId a = maker.input({4096}, quantizer);
  const TensorId b = maker.input({4096}, quantizer);
  const TensorId joined = maker.node(lir::Concat{}, {b, a}, {8192}, quantizer);
  maker.node(lir::Copy{{6000}, {1000, {1}}}, {joined}, {6000}, quantizer);
  BOOST_TEST(check_c(maker.finish(), {}).cost.arena_bytes == 8192);
}

BOOST_AUTO_TEST_CASE(branches_are_reordered) {
  ProgramMaker maker(1);
  const TensorId x = maker.input({8}, maker.quantizer(8));
  std::vector<TensorId> wide(4);
  for (TensorId& id : wide) id = maker.conv({.in_channels = 8, .out_channels = 2000}, x, 8, 8);
  for (const TensorId id : wide) {
    maker.node(lir::Reduce{lir::Reduce::Kind::ArgMax, {1, 2000, 1}}, {id}, {1}, Quantizer::integers());
  }
  BOOST_TEST(check_c(maker.finish(), {}).cost.arena_bytes < 2200);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
