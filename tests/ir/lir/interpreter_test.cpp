#include "ir/lir/interpreter.hpp"

#include <boost/test/unit_test.hpp>

#include "ir/error.hpp"
#include "ir/lir/elements.hpp"
#include "tests/ir/lir/reference.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::lir::testing {
namespace {

/// Checks every tensor against the formulas, and returns the share of values strictly inside their range.
double check_against_formulas(const Program& program, uint64_t input_seed) {
  std::vector<Values> seen(program.tensors.size());
  std::ranges::transform(program.tensors, seen.begin(), values_of);
  const auto results =
      Interpreter(program, Isa::Portable).run(random_inputs(program, input_seed), [&](TensorId id, auto data) {
        seen[id] = decode(data, element_size(program.tensors[id]));
      });
  double inside = 0;
  for (const Node& node : program.nodes) {
    std::vector<Values> inputs;
    inputs.reserve(node.inputs.size());
    for (const TensorId id : node.inputs) inputs.push_back(seen[id]);
    const std::vector<Values> expected = reference(program, node, inputs);
    for (size_t i = 0; i < expected.size(); ++i) BOOST_TEST((seen[node.outputs[i]] == expected[i]), node.layer);
    const Quantizer& range = program.tensors[node.outputs[0]].quantizer;
    const auto is_inside = [&](int64_t value) { return range.bits == 1 || (value > range.min && value < range.max); };
    inside += static_cast<double>(std::ranges::count_if(expected[0], is_inside)) / std::ssize(expected[0]);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorId id = program.outputs[i].tensor;
    BOOST_TEST((decode(results[i].data, element_size(program.tensors[id])) == seen[id]));
  }
  return inside / std::ssize(program.nodes);
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_operator_follows_its_formula) {
  for (const std::string_view name : operator_names()) {
    BOOST_TEST_CONTEXT(name) {
      BOOST_TEST(check_against_formulas(random_nodes(1, {name}, 60), 3) > 0.4);
      for (const uint64_t extreme : {0, 1, 2}) check_against_formulas(random_nodes(2 + extreme, {name}, 10), extreme);
    }
  }
}

BOOST_AUTO_TEST_CASE(networks_keep_each_tensor_until_its_last_use) {
  for (uint64_t seed = 0; seed < 4; ++seed) check_against_formulas(random_network(seed, 8), 3);
}

BOOST_AUTO_TEST_CASE(every_seed_gives_a_valid_program) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    BOOST_CHECK_NO_THROW(std::ignore = random_nodes(seed, operator_names(), 10));
    BOOST_CHECK_NO_THROW(std::ignore = random_network(seed, 10));
  }
}

BOOST_AUTO_TEST_CASE(an_index_out_of_range_names_the_layer) {
  ProgramMaker maker(0);
  const Quantizer entries = maker.quantizer(8);
  maker.node(Gather{{1, 5, 3}, 1, {0, {0, 1, 0}}}, {maker.constant({5, 3}, entries), maker.input({1}, {})}, {3},
             entries);
  const Program program = maker.finish();
  const Interpreter interpreter(program);
  BOOST_CHECK_NO_THROW(std::ignore = interpreter.run({encode(Values{4}, 4)}));
  for (const int64_t index : {5, -1}) {
    BOOST_CHECK_EXCEPTION(
        std::ignore = interpreter.run({encode(Values{index}, 4)}), UserError,
        [](const UserError& error) { return std::string(error.what()).starts_with("layer gather0"); });
  }
}

BOOST_AUTO_TEST_CASE(an_output_reports_the_rows_in_use) {
  ProgramMaker maker(0);
  const Quantizer shared = maker.quantizer(8);
  maker.node(Compact{4, 2}, {maker.constant({4, 2}, shared), maker.input({4}, Quantizer::booleans())}, {4, 2}, shared);
  maker.also({1}, {});
  const Program program = maker.finish();
  BOOST_TEST(Interpreter(program).run({encode(Values{1, 0, 1, 1}, 1)})[0].rows == 3);
}

}  // namespace itc::lir::testing
