#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "driver/device/process.hpp"
#include "export/onnx/write.hpp"
#include "ir/hir/integers.hpp"
#include "ir/lir/elements.hpp"
#include "ir/lir/interpreter.hpp"
#include "tests/export/onnx/shared_runtime.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::onnx_export {
namespace {

using lir::testing::ProgramMaker;

at::Tensor tensor_of(const lir::Program& program, const lir::Port& port, const lir::Bytes& data) {
  const at::ScalarType type = hir::scalar_type(program.tensors[port.tensor].type());
  return at::from_blob(const_cast<std::byte*>(data.data()), port.stored_shape(), type).clone();
}

std::vector<std::vector<at::Tensor>> run_onnx(const lir::Program& program,
                                              const std::vector<std::vector<lir::Bytes>>& samples) {
  const device::TemporaryFolder folder;
  write_integer(program, folder.path() / "model.onnx");
  std::vector<std::vector<at::Tensor>> inputs;
  for (const std::vector<lir::Bytes>& sample : samples) {
    inputs.emplace_back();
    for (size_t k = 0; k < sample.size(); ++k)
      inputs.back().push_back(tensor_of(program, program.inputs[k], sample[k]));
  }
  return shared_runtime().run(folder.path() / "model.onnx", inputs);
}

void check_equals_interpreter(const lir::Program& program) {
  std::vector<std::vector<lir::Bytes>> samples(6);
  for (uint64_t seed = 0; seed < samples.size(); ++seed) samples[seed] = lir::testing::random_inputs(program, seed);
  const std::vector<std::vector<at::Tensor>> got = run_onnx(program, samples);
  const lir::Interpreter interpreter(program);
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    const std::vector<lir::Result> results = interpreter.run(samples[sample]);
    for (size_t k = 0; k < results.size(); ++k) {
      at::Tensor expected = tensor_of(program, program.outputs[k], results[k].data);
      if (program.outputs[k].length) expected = expected.slice(0, 0, results[k].rows);
      BOOST_TEST_REQUIRE(got[sample][k].equal(expected), "output " << k << " of sample " << sample << " differs");
    }
  }
}

BOOST_AUTO_TEST_SUITE(integer)

BOOST_AUTO_TEST_CASE(every_operator_equals_the_interpreter) {
  for (const std::string_view name : lir::testing::operator_names()) {
    BOOST_TEST_CONTEXT(name) { check_equals_interpreter(lir::testing::random_nodes(1, {name}, 16)); }
  }
}

BOOST_AUTO_TEST_CASE(networks_equal_the_interpreter) {
  for (uint64_t seed = 0; seed < 4; ++seed) check_equals_interpreter(lir::testing::random_network(seed, 10));
}

BOOST_AUTO_TEST_CASE(sums_beyond_32_bits_are_split) {
  constexpr int64_t kDepth = 70'000;
  ProgramMaker maker(2);
  const Quantizer bytes{1, -128, -128, 127, 8};
  maker.conv({.in_channels = kDepth, .out_channels = 2}, maker.input({kDepth}, bytes), 16, 16);
  maker.conv({.columns = ProgramMaker::window(3, 2), .in_channels = kDepth / 2, .out_channels = 2},
             maker.input({3, kDepth / 2}, bytes), 8, 16);
  const lir::TensorId x = maker.input({kDepth}, bytes);
  maker.matmul({.depth = kDepth, .a = {0, {0, 1}}, .b = {0, {1, 0}}}, x, x, 16);
  check_equals_interpreter(maker.finish());
}

BOOST_AUTO_TEST_CASE(an_index_out_of_range_stops_the_run) {
  ProgramMaker maker(3);
  const Quantizer bytes = maker.quantizer(8);
  const lir::TensorId table = maker.constant({5}, bytes);
  maker.node(lir::Gather{.axis = {1, 5, 1}, .index = {0, {0, 1, 0}}}, {table, maker.input({1}, Quantizer::integers())},
             {1}, bytes);
  const lir::Program program = maker.finish();
  const auto look_up = [&](int64_t index) { return run_onnx(program, {{lir::encode(std::array{index}, 4)}}); };
  BOOST_CHECK_NO_THROW(look_up(4));
  BOOST_CHECK_THROW(look_up(5), std::runtime_error);
  BOOST_CHECK_THROW(look_up(-1), std::runtime_error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::onnx_export
