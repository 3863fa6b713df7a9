#include "lowering/lower.hpp"

#include <ATen/ATen.h>

#include <bit>
#include <boost/test/unit_test.hpp>

#include "ir/error.hpp"
#include "ir/lir/elements.hpp"
#include "ir/lir/interpreter.hpp"
#include "tests/lowering/check.hpp"

namespace itc::test {
namespace {

using PoolKind = hir::Pool::Kind;
using ReduceKind = hir::Reduce::Kind;
using Relation = hir::Compare::Relation;

void check_all_precisions(const Model& model) {
  const std::vector<Precision> precisions{{},
                                          {.bits = {16}, .weight_bits = 16},
                                          {.bits = {4}, .weight_bits = 3, .symmetric = true},
                                          {.symmetric = true, .power_of_two = true},
                                          {.bits = {8, 16, 6}, .views_share = false},
                                          {.bits = {12, 8}, .weight_bits = 4, .views_share = false}};
  for (size_t i = 0; i < precisions.size(); ++i) {
    BOOST_TEST_CONTEXT("precision " << i) {
      check_lowering(model, model.quantized(precisions[i]), {.channels_last_inputs = i % 2 == 1});
    }
  }
}

std::string lowered_operators(const Model& model, const lowering::LoweringOptions& options = {}) {
  check_all_precisions(model);
  return operators_of(lowering::lower(model.quantized(), options).program);
}

BOOST_FIXTURE_TEST_SUITE(lowered, Model)

BOOST_AUTO_TEST_CASE(convolutions) {
  const ValueId x = uniform({2, 4, 7, 6}, -1, 3);
  output(conv(x, 6, 3, 1, 2, 2));
  output(conv(x, 8, 3, 2, 4));
  graph.nodes.back().clamp = {0.25, 1};
  output(conv(x, 3, 3, 1));
  last<hir::Conv>().pad_value = at::zeros({4});
  output(conv(normal({1, 3, 11}), 5, 4, 2));
  output(linear(permute(x, {3, 0, 2, 1}), 5));
  output(linear(x, 5));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(padding_reads_its_value) {
  output(conv(input(at::randint(0, 256, {kSamples, 1, 3, 9, 9}).to(at::kFloat)), 4, 3, 1));
  last<hir::Conv>().pad_value = at::tensor({124.F, 116.F, 3.F});
  check_lowering(*this, quantized());
}

BOOST_AUTO_TEST_CASE(a_classifier_copies_only_an_nchw_input) {
  const ValueId x = normal({1, 3, 8, 8});
  const ValueId y = binary(Function::Add, conv(x, 4, 3, 1), conv(x, 4, 1));
  const ValueId z = unary(Function::Silu, batch_norm(pool(y, PoolKind::Max, 2, 2)));
  output(linear(reshape(z, {1, 64}), 5));
  output(linear(reshape(reduce(ReduceKind::Mean, z, {2, 3}), {1, 4}), 5));
  const std::string body = "conv conv add pool rescale table conv reduce conv";
  BOOST_TEST(lowered_operators(*this) == "copy " + body);
  BOOST_TEST(lowered_operators(*this, {.channels_last_inputs = true}) == body);
}

BOOST_AUTO_TEST_CASE(attention_copies_only_to_join_its_heads) {
  const ValueId qkv =
      permute(reshape(linear(normalize(normal({1, 5, 8}), 1, true), 24), {1, 5, 3, 2, 4}), {2, 0, 3, 1, 4});
  const auto part = [&](int64_t index) { return reshape(add(hir::Slice{0, index, 1}, {qkv}), {1, 2, 5, 4}); };
  const ValueId scores = add(hir::MatMul{}, {part(0), permute(part(1), {0, 1, 3, 2})});
  const ValueId mixed = add(hir::MatMul{}, {add(hir::Softmax{3}, {scores, booleans({1, 1, 1, 5})}), part(2)});
  output(linear(reshape(permute(mixed, {0, 2, 1, 3}), {1, 5, 8}), 8));
  BOOST_TEST(lowered_operators(*this) == "normalize conv matmul softmax matmul copy conv");
}

BOOST_AUTO_TEST_CASE(broadcast_matrices_are_never_copied) {
  output(add(hir::MatMul{true}, {normal({2, 1, 3, 4, 4}), normal({1, 5, 3, 4, 1})}));
  output(add(hir::MatMul{}, {constant(at::randn({3, 2, 4})), normal({4, 6})}));
  BOOST_TEST(lowered_operators(*this) == "matmul matmul");
}

BOOST_AUTO_TEST_CASE(merging_patches_takes_one_copy) {
  const ValueId x = normal({1, 4, 6, 3});
  const auto corner = [&](int64_t row, int64_t column) {
    return add(hir::Slice{2, column, 3, 2}, {add(hir::Slice{1, row, 2, 2}, {x})});
  };
  output(add(hir::Concat{3}, {corner(0, 0), corner(1, 0), corner(0, 1), corner(1, 1)}));
  hir::Graph shared = quantized();
  shared[shared.outputs[0].value].quantizer = shared[x].quantizer;
  BOOST_TEST(operators_of(lowering::lower(shared).program) == "copy");
  output(add(hir::Concat{3}, {corner(0, 0), corner(1, 0), corner(0, 1), corner(0, 0)}));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(shuffled_channels_reorder_the_weights) {
  const ValueId groups = reshape(conv(normal({1, 3, 4, 5}), 6, 1), {1, 2, 3, 4, 5});
  const ValueId shuffled = reshape(permute(groups, {0, 2, 1, 3, 4}), {1, 6, 4, 5});
  output(conv(shuffled, 1, 3, 1));
  BOOST_TEST(lowered_operators(*this, {.channels_last_inputs = true}) == "conv conv");
  output(conv(add(hir::Slice{1, 2, 4}, {shuffled}), 2, 3));
  output(conv(shuffled, 2, 1, 0, 2));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(upsampling_by_repeats_is_a_view) {
  const ValueId twice = constant(at::tensor({0L, 0L, 1L, 1L, 2L, 2L}));
  const ValueId large = add(hir::Gather{3}, {add(hir::Gather{2}, {normal({1, 2, 3, 3}), twice}), twice});
  output(binary(Function::Add, large, normal({1, 2, 6, 6})));
  BOOST_TEST(lowered_operators(*this) == "add");
  output(add(hir::Concat{1}, {large, normal({1, 1, 6, 6})}));
  output(linear(conv(large, 2, 3), 2));
  output(linear(large, 2));
  output(add(hir::Gather{2}, {normal({1, 2, 3, 3}), constant(at::tensor({0L, 0L, 1L, 1L, 2L, 2L, 2L}))}));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(a_batch_norm_takes_joined_parts_on_their_own_grids) {
  output(batch_norm(add(hir::Concat{1}, {normal({1, 2, 4}), uniform({1, 3, 4}, 0, 9)})));
  BOOST_TEST(lowered_operators(*this) == "concat rescale");
}

BOOST_AUTO_TEST_CASE(elementwise) {
  const ValueId a = conv(normal({1, 3, 4, 5}), 3, 1);
  for (const ValueId b : {uniform({3, 1, 5}, 1, 3), constant(at::rand({1, 3, 4, 5}) + 1), scalar(1.5)}) {
    for (const Function f :
         {Function::Add, Function::Sub, Function::Mul, Function::Div, Function::Max, Function::Min}) {
      output(binary(f, a, b));
    }
    output(add(hir::Where{}, {booleans({4, 1}), a, b}));
  }
  for (const int64_t axis : {1, 2, 3}) output(batch_norm(a, axis));
  output(add(hir::Requantize{}, {a}));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(comparisons_use_the_true_constant) {
  const ValueId x = relu(normal({6, 50}));
  const ValueId n = integers({40}, -5, 5);
  for (const Relation relation : {Relation::Equal, Relation::NotEqual, Relation::Less, Relation::LessOrEqual}) {
    for (const double threshold : {0.0, 0.3001, -7.0, 1e9}) {
      output(add(hir::Compare{relation}, {x, scalar(threshold)}));
      output(add(hir::Compare{relation}, {scalar(threshold), x}));
    }
    output(add(hir::Compare{relation}, {x, constant(at::rand({50}))}));
    output(add(hir::Compare{relation}, {x, normal({50})}));
    output(add(hir::Compare{relation}, {scalar(2, at::kLong), n}));
  }
  output(add(hir::Cast{at::kBool}, {x}));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(integers_and_booleans_are_exact) {
  const ValueId a = integers({3, 7}, -30000, 30000);
  const ValueId b = integers({7}, -30000, 30000);
  const ValueId p = booleans({3, 7});
  for (const Function f : {Function::Add, Function::Sub, Function::Mul, Function::Max}) output(binary(f, a, b));
  for (const Function f : {Function::Max, Function::Min}) output(binary(f, p, booleans({7})));
  const ValueId counts = add(hir::Resample{1, at::ones({7, 7}).tril()}, {add(hir::Cast{at::kLong}, {p})});
  output(unary(Function::Pow, counts, 3));
  output(unary(Function::Clamp, unary(Function::Linear, a, -3, 7), -100, 50000));
  output(unary(Function::Pow, unary(Function::Abs, a), 2));
  const ValueId large = integers({2000}, -(1 << 28), 1 << 28);
  for (const double divisor : {3, 7, 1000}) {
    output(add(hir::Unary{{{Function::Linear, 1 / divisor, 0.5 / divisor}, {Function::Floor, 0, 0, 1}}}, {large}));
  }
  output(reduce(ReduceKind::Sum, a, {0, 1}));
  output(reduce(ReduceKind::Min, p, {0}));
  output(add(hir::Cast{at::kLong}, {uniform({40}, -9, 9)}));
  output(add(hir::Cast{at::kFloat}, {a}));
  output(constant(at::arange(5)));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(tables) {
  const ValueId x = uniform({300}, -6, 6);
  for (auto f = Function::Linear; f <= Function::Trunc; f = static_cast<Function>(static_cast<int>(f) + 1)) {
    output(unary(f, x, 2, 5));
  }
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(smooth_wide_tables_are_small_and_shared) {
  const ValueId x = uniform({300}, -6, 6);
  for (const Function f : {Function::Gelu, Function::Gelu, Function::Tanh}) output(unary(f, x));
  const lir::Program program = lowering::lower(quantized({.bits = {16}})).program;
  BOOST_TEST(program.nodes[0].inputs[1] == program.nodes[1].inputs[1]);
  for (const lir::Node& node : program.nodes) BOOST_TEST(program.tensors[node.inputs[1]].count() <= 1030);
}

BOOST_AUTO_TEST_CASE(reductions) {
  const ValueId plain = normal({2, 4, 6, 6});
  for (const ValueId x : {plain, conv(plain, 4, 1)}) {
    for (const PoolKind kind : {PoolKind::Max, PoolKind::Average}) {
      output(pool(x, kind, 3, 2, 1));
      output(pool(x, kind, 6, 1));
    }
    for (const Shape& axes : std::vector<Shape>{{1}, {2, 3}, {0, 2}, {1, 3}}) {
      for (const ReduceKind kind : {ReduceKind::Sum, ReduceKind::Mean, ReduceKind::Min}) output(reduce(kind, x, axes));
    }
    for (const int64_t axis : {0, 1, 3}) {
      output(reduce(ReduceKind::ArgMax, x, {axis}));
      output(add(hir::Softmax{axis}, {x}));
      output(add(hir::Softmax{axis}, {x, booleans({4, 1, 6})}));
    }
    for (const int64_t axes : {1, 2, 3}) output(normalize(x, axes, axes != 2));
    output(add(hir::Resample{2, at::rand({9, 6}).triu(-3).tril(1)}, {x}));
  }
  output(add(hir::Softmax{0}, {normal({5000})}));
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(movement) {
  const ValueId plain = normal({1, 4, 6, 5});
  const ValueId image = conv(plain, 4, 1);
  for (const ValueId x : {plain, image}) {
    const ValueId shuffled = reshape(permute(reshape(x, {1, 2, 2, 6, 5}), {0, 2, 1, 3, 4}), {1, 4, 6, 5});
    output(binary(Function::Add, shuffled, image));
    output(binary(Function::Mul, reshape(x, {8, 15}), reshape(permute(x, {0, 3, 2, 1}), {8, 15})));
    for (const int64_t start : {0, 1, 2}) output(conv(add(hir::Slice{1, start, 2}, {shuffled}), 2, 1));
    output(unary(Function::Tanh, add(hir::Slice{2, 1, 3, 2}, {x})));
    output(add(hir::Expand{{3, 4, 6, 5}}, {x}));
    output(add(hir::Pad{{0, 1, 0, 2}, {0, 0, 3, 1}, 0.5}, {x}));
    for (const int64_t axis : {0, 1, 3}) {
      output(add(hir::Concat{axis}, {x, constant(at::randn({1, 4, 6, 5})), image}));
      output(add(hir::Gather{axis, false, true}, {x, integers({2, 3}, -1, 0)}));
    }
    output(add(hir::Gather{2, true}, {x, integers({1, 4, 2, 5}, 0, 5)}));
  }
  output(add(hir::Gather{}, {constant(at::randn({9, 4})), integers({1, 6}, 0, 8)}));
  output(plain);
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(sizes_that_depend_on_the_data) {
  const auto rows = graph.add_node(hir::Compact{}, {permute(normal({3, 7}), {1, 0}), booleans({7})}, 0);
  const auto unique = graph.add_node(hir::Unique{}, {integers({12}, -3, 3)}, 0);
  graph.outputs = {{rows[0], rows[1]}, {unique[0], unique[3]}, {unique[1]}, {unique[2], unique[3]}};
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(recurrent_layers) {
  using enum hir::Recurrent::Cell;
  const ValueId x = permute(normal({2, 9, 5}), {1, 0, 2});
  const hir::Recurrent lstm{Lstm, true, random_weights({24, 5}), random_weights({24, 6})};
  const ValueId zeros = constant(at::zeros({2, 6}));
  for (const ValueId y : graph.add_node(lstm, {x, zeros, uniform({2, 6}, -40, 40)}, 0)) output(y);
  output(graph.add_node(lstm, {x, zeros, zeros}, 0)[0]);
  output(
      add(hir::Recurrent{Gru, false, random_weights({18, 5}), random_weights({18, 6})}, {x, uniform({2, 6}, -3, 3)}));
  check_lowering(*this, quantized());
  check_lowering(*this, quantized({.bits = {16}, .weight_bits = 16}));
}

BOOST_AUTO_TEST_CASE(large_shares_of_a_gate_cancel) {
  hir::Recurrent lstm{hir::Recurrent::Cell::Lstm, false, random_weights({24, 5}), random_weights({24, 6})};
  lstm.input.bias -= 19;
  lstm.hidden.bias += 20;
  const ValueId zeros = constant(at::zeros({2, 6}));
  output(graph.add_node(lstm, {normal({9, 2, 5}), zeros, zeros}, 0)[0]);
  check_lowering(*this, quantized());
}

BOOST_AUTO_TEST_CASE(extreme_scales_neither_overflow_nor_vanish) {
  const ValueId x = normal({1, 8});
  const ValueId tiny = unary(Function::Linear, x, 1e-8);
  output(binary(Function::Add, tiny, unary(Function::Linear, x, 1e4)));
  output(add(hir::Concat{1}, {tiny, x}));
  output(normalize(tiny, 1, true));
  output(add(hir::Affine{1, at::logspace(-8, 8, 8), at::logspace(8, -8, 8)}, {x}));
  graph.nodes.back().clamp = {-2, 2};
  output(linear(x, 8));
  hir::Weights& weights = last<hir::Linear>().weights;
  weights.values = weights.values * at::logspace(-12, 0, 8).unsqueeze(1);
  weights.bias = at::tensor({1.F, -1.F, -1e9F, 2.F, 1e9F, 1.F, 0.F, 0.F});
  graph.nodes.back().clamp = {-3, 3};
  output(linear(uniform({1, 140000}, 0, 1), 2));
  last<hir::Linear>().weights.values = at::ones({2, 140000});
  check_all_precisions(*this);
  BOOST_TEST(std::get<lir::Conv>(lowering::lower(quantized()).program.nodes.back().op).wide);
}

BOOST_AUTO_TEST_CASE(a_sum_keeps_its_sign_where_one_unit_saturates_the_output) {
  output(linear(normal({1, 8}), 32));
  last<hir::Linear>().weights.bias = at::linspace(-1, 1, 32);
  graph.nodes.back().clamp = {-1e-6, 1e-6};
  const lir::Program program = lowering::lower(quantized()).program;
  const std::vector<int64_t> found = lir::decode(lir::Interpreter(program).run(stored_sample(program, 0))[0].data, 1);
  const at::Tensor sums = hir::evaluate(last<hir::Linear>(), {samples[0].slice(0, 0, 1)})[0].flatten();
  BOOST_TEST(((at::tensor(found) * sums > 0) | (sums.abs() < 0.1)).all().item<bool>());
}

BOOST_AUTO_TEST_CASE(windows_may_lie_wholly_in_the_padding) {
  output(conv(normal({1, 16, 4, 1}), 8, 1, 1, 1, 2));
  last<hir::Conv>().window.dilation = {2, 2};
  check_all_precisions(*this);
}

BOOST_AUTO_TEST_CASE(powers_of_two_requantize_by_shifting) {
  const ValueId x = normal({1, 4, 4, 4});
  output(binary(Function::Add, conv(x, 4, 3, 1), x));
  const lir::Program program = lowering::lower(quantized({.power_of_two = true}), {true}).program;
  const auto& sum = std::get<lir::Add>(program.nodes[1].op);
  std::vector<int32_t> multipliers = std::get<lir::Conv>(program.nodes[0].op).multiplier;
  multipliers.insert(multipliers.end(), {sum.multiplier_a, sum.multiplier_b});
  for (const uint32_t multiplier : multipliers) BOOST_TEST(std::has_single_bit(multiplier));
}

BOOST_AUTO_TEST_CASE(a_table_of_all_integers_is_refused) {
  output(unary(Function::Sqrt, integers({4}, 0, 9)));
  BOOST_CHECK_THROW(std::ignore = lowering::lower(quantized()), UserError);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::test
