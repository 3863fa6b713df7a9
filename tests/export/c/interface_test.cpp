#include <fmt/ranges.h>

#include <boost/test/unit_test.hpp>
#include <fstream>

#include "driver/device/harness.hpp"
#include "driver/device/process.hpp"
#include "export/c/text.hpp"
#include "ir/error.hpp"
#include "ir/lir/elements.hpp"
#include "tests/export/c/check.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {
namespace {

using lir::testing::ProgramMaker;

/// Builds the model with a program of the user's, and returns what that printed to the file `out`.
std::string run_with(const Source& source, const std::string& definition, const std::string& user_code) {
  const device::TemporaryFolder folder;
  write_file(folder.path() / "model.c", source.code);
  write_file(folder.path() / "model.h", source.header);
  write_file(folder.path() / "main.c", R"(#include <stdio.h>
#include "model.h"
static char arena[MODEL_ARENA_BYTES] __attribute__((aligned(MODEL_ARENA_ALIGNMENT)));
static FILE *out;
static void run(void);
int main(void) { out = fopen("out", "w"); run(); return fclose(out); }
)" + user_code);
  for (const device::Command& command :
       {device::Command{"gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", definition, "model.c", "main.c"},
        {"./a.out"}}) {
    const auto fault = device::run_program(command, folder.path(), std::chrono::minutes(1));
    BOOST_TEST_REQUIRE(!fault, fault.value_or(""));
  }
  std::ifstream file(folder.path() / "out");
  return {std::istreambuf_iterator<char>(file), {}};
}

SelfTest sample_of(const lir::Program& program) {
  SelfTest sample{lir::testing::random_inputs(program, 5)};
  for (const lir::Result& result : lir::Interpreter(program).run(sample.inputs)) sample.outputs.push_back(result.data);
  return sample;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(interface)

BOOST_AUTO_TEST_CASE(the_self_test_counts_wrong_bytes) {
  const lir::Program program = lir::testing::random_nodes(1, {"conv", "compact"}, 1);
  SelfTest sample = sample_of(program);
  const std::string user = "static void run(void) { fprintf(out, \"%d\", model_self_test(arena)); }";
  BOOST_TEST(run_with(emit(program, {.name = "model", .self_test = sample}), "-DMODEL_SELF_TEST", user) == "0");
  sample.outputs.back().front() ^= std::byte{1};
  BOOST_TEST(run_with(emit(program, {.name = "model", .self_test = sample}), "-DMODEL_SELF_TEST", user) == "1");
}

BOOST_AUTO_TEST_CASE(the_hook_sees_every_element_of_a_chain) {
  ProgramMaker maker(1);
  const lir::Window window = ProgramMaker::window(12, 3, 1, 1);
  lir::TensorId x = maker.input({1, 12, 12, 1}, maker.quantizer(8));
  x = maker.conv({.rows = window, .columns = window, .out_channels = 32}, x, 8, 16);
  maker.conv({.rows = window, .columns = window, .in_channels = 32}, maker.table(x, 8), 8, 8);
  const lir::Program program = maker.finish();
  const SelfTest sample = sample_of(program);
  const Source source = emit(program, {.name = "model", .ram_budget = 1, .self_test = sample});
  BOOST_TEST(source.cost.arena_bytes < program.tensors[x].bytes() / 2);

  std::istringstream lines(run_with(source, "-DMODEL_LAYER_HOOK=see", R"(
void see(const char *tensor, const void *data, int32_t size, int32_t first, int32_t count) {
  for (int i = 0; i < count; ++i)
    fprintf(out, "%s %d %d\n", tensor, first + i, size == 1 ? ((const int8_t *)data)[i] : ((const int16_t *)data)[i]);
}
static void run(void) {
  for (int i = 0; i < MODEL_INPUT0_COUNT; ++i) model_input0(arena)[i] = (int8_t)i;
  model_run(arena);
})"));
  std::map<std::string, std::vector<int64_t>> seen;
  std::string name;
  for (int64_t index = 0, value = 0; lines >> name >> index >> value; seen[name].push_back(value)) {
    BOOST_TEST_REQUIRE(index == std::ssize(seen[name]));
  }
  std::vector<int64_t> ramp(144);
  std::iota(ramp.begin(), ramp.end(), 0);
  std::ignore = lir::Interpreter(program).run({lir::encode(ramp, 1)}, [&](lir::TensorId id, auto data) {
    const lir::Tensor& tensor = program.tensors[id];
    if (id != program.inputs[0].tensor) BOOST_TEST(seen[tensor.name] == lir::decode(data, lir::element_size(tensor)));
  });
  BOOST_TEST(seen.size() == 3);
}

BOOST_AUTO_TEST_CASE(the_float_helpers_round_as_the_quantizer_does) {
  const Quantizer quantizer{.scale = 0.5, .zero_point = -3, .min = -127, .max = 127, .bits = 8};
  const std::vector<float> reals = {0.25, 0.75, -0.25, -0.75, 1.25, -1.3, 0.2, 64.7, 65.3, -62.3, 1e30, -1e30};
  ProgramMaker maker(1);
  const Shape shape = {std::ssize(reals)};
  maker.node(lir::Copy{shape, {0, {1}}}, {maker.input(shape, quantizer)}, shape, quantizer);
  std::string expected;
  for (const float real : reals) expected += fmt::format("{:.2f} ", quantizer.dequantize(quantizer.quantize(real)));
  const std::string user = fmt::format("static float values[] = {{{}}};", fmt::join(reals, ", ")) + R"(
static void run(void) {
  model_quantize_input0(arena, values);
  model_run(arena);
  model_dequantize_output0(arena, values);
  for (int i = 0; i < MODEL_OUTPUT0_COUNT; ++i) fprintf(out, "%.2f ", values[i]);
})";
  BOOST_TEST(run_with(emit(maker.finish(), {.name = "model"}), "-O1", user) == expected);
}

BOOST_AUTO_TEST_CASE(names_stay_text) {
  lir::Program program = lir::testing::random_nodes(1, {"conv"}, 1);
  const std::string awkward = "*/ \"\\\n#error $name @x@ ?\?/ \xC3\xA9 /*";
  program.nodes[0].layer = program.inputs[0].name = program.outputs[0].name = awkward;
  for (lir::Tensor& tensor : program.tensors) tensor.name = awkward;
  check_c(program, {.name = "3 \"odd\" name-v1.2"});
}

BOOST_AUTO_TEST_CASE(literals_hold_every_pair_of_bytes) {
  lir::Bytes bytes;
  for (int i = 0; i < 65536; ++i)
    bytes.insert(bytes.end(), {static_cast<std::byte>(i >> 8), static_cast<std::byte>(i)});
  std::string user = "static void run(void) { (void)arena; fwrite(";
  append_literal(user, bytes);
  const Source source = emit(lir::testing::random_nodes(1, {"table"}, 1), {.name = "model"});
  const std::string printed = run_with(source, "-O0", user + ", 1, 131072, out); }");
  BOOST_TEST(std::ranges::equal(std::as_bytes(std::span(printed)), bytes));
}

BOOST_AUTO_TEST_CASE(an_unknown_target_is_the_users_error) {
  BOOST_CHECK_THROW(std::ignore = emit({}, {.name = "model", .target = "z80"}), UserError);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::c::testing
