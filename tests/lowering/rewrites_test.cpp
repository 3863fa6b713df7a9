#include "lowering/rewrites.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#include "ir/error.hpp"
#include "tests/lowering/check.hpp"

namespace itc::test {
namespace {

using enum hir::Function;
using PoolKind = hir::Pool::Kind;
using ReduceKind = hir::Reduce::Kind;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLowest = std::numeric_limits<float>::lowest();

struct Rewritable : Model {
  /// Rewrites the model up to this output, checks that its results stay, and returns its operators.
  std::string rewritten(ValueId value, const lowering::RewriteNames& switched_off = {}) {
    result = graph;
    result.outputs.push_back({value});
    result.tidy();
    counts = check_rewrites(result, samples, switched_off);
    return operators_of(result);
  }

  void fires(const std::string& name, ValueId value, const std::string& operators) {
    std::ignore = rewritten(value, {name});
    BOOST_TEST(!counts.contains(name));
    BOOST_TEST(rewritten(value) == operators);
    BOOST_TEST(counts.contains(name), name << " did not fire on the way to " << operators);
  }

  void holds_back(const std::string& name, ValueId value) {
    const std::string operators = rewritten(value);
    BOOST_TEST(!counts.contains(name), name << " fired on the way to " << operators);
  }

  ValueId softmax(ValueId x) { return add(hir::Softmax{graph[x].rank() - 1}, {x}); }
  ValueId where(ValueId condition, ValueId a, ValueId b) { return add(hir::Where{}, {condition, a, b}); }
  ValueId as_float(ValueId x) { return add(hir::Cast{at::kFloat}, {x}); }
  ValueId pad(ValueId x, double value, int64_t channels = 0) {
    return add(hir::Pad{{0, channels, 1, 0}, {0, 0, 1, 1}, value}, {x});
  }

  ValueId image = normal({1, 4, 6, 6});
  ValueId tokens = normal({1, 5, 8});
  ValueId scores = normal({1, 2, 5, 5});
  hir::Graph result;
  lowering::RewriteCounts counts;
};

BOOST_FIXTURE_TEST_SUITE(rewrites, Rewritable)

BOOST_AUTO_TEST_CASE(an_unknown_name_is_refused) {
  BOOST_CHECK_THROW(lowering::apply_rewrites(graph, {"x"}), UserError);
}

BOOST_AUTO_TEST_CASE(drop_identity) {
  fires("drop_identity", unary(Tanh, with_scalar(Mul, add(hir::Slice{1, 0, 4}, {as_float(image)}), 1)), "Unary");
  holds_back("drop_identity", permute(image, {0, 1, 3, 2}));
  holds_back("drop_identity", binary(Sub, scalar(0), image));
}

BOOST_AUTO_TEST_CASE(merge_views) {
  fires("merge_views", permute(permute(image, {0, 2, 3, 1}), {3, 0, 2, 1}), "Permute");
  fires("merge_views", reshape(permute(reshape(image, {1, 4, 36}), {1, 0, 2}), {144}), "Reshape");
  fires("merge_views", add(hir::Gather{2}, {image, constant(at::tensor({1, 3, 5}))}), "Slice");
  const auto rows = [&](int64_t start, int64_t count) { return add(hir::Slice{2, start, count}, {image}); };
  fires("merge_views", add(hir::Concat{2}, {rows(4, 2), image, rows(0, 4)}), "Gather");
  holds_back("merge_views", add(hir::Concat{3}, {rows(4, 2), rows(0, 2)}));
  holds_back("merge_views", add(hir::Gather{2}, {image, constant(at::tensor({1, 3, 4}))}));
  holds_back("merge_views", reshape(permute(image, {0, 2, 3, 1}), {144}));
}

BOOST_AUTO_TEST_CASE(expand_late) {
  const ValueId expanded = add(hir::Expand{{3, 5, 8}}, {tokens});
  fires("expand_late", unary(Tanh, expanded), "Unary Expand");
  holds_back("expand_late", batch_norm(expanded, 0));
}

BOOST_AUTO_TEST_CASE(slice_early) {
  const ValueId block = normalize(binary(Add, linear(tokens, 8), tokens), 1, true);
  fires("slice_early", add(hir::Slice{1, 0, 1}, {block}), "Slice Linear Binary Normalize");
  holds_back("slice_early", add(hir::Slice{2, 0, 1}, {block}));
}

BOOST_AUTO_TEST_CASE(constant_arithmetic) {
  fires("constant_arithmetic", binary(Sub, constant(at::randn({4, 1, 1})), with_scalar(Div, image, 3)), "Affine");
  fires("constant_arithmetic", binary(Div, scalar(2), with_scalar(Max, image, 0.5)), "Unary");
  fires("constant_arithmetic", binary(Div, image, constant(at::rand({6, 6}) + 1)), "Binary");
  holds_back("constant_arithmetic", binary(Add, tokens, constant(at::randn({5, 8}))));
}

BOOST_AUTO_TEST_CASE(merge_duplicates) {
  fires("merge_duplicates", add(hir::Concat{}, {softmax(image), softmax(image)}), "Softmax Gather");
  holds_back("merge_duplicates", add(hir::Concat{}, {softmax(image), add(hir::Softmax{2}, {image})}));
}

BOOST_AUTO_TEST_CASE(merge_affines) {
  fires("merge_affines", batch_norm(with_scalar(Add, batch_norm(image), 2)), "Affine");
  holds_back("merge_affines", batch_norm(batch_norm(image), 2));
}

BOOST_AUTO_TEST_CASE(fold_affine_back) {
  const std::string name = "fold_affine_back";
  fires(name, batch_norm(conv(image, 6, 3, 1, 2)), "Conv");
  fires(name, batch_norm(normalize(tokens, 1, false), 2), "Normalize");
  const ValueId shuffled = permute(reshape(conv(image, 12, 1), {3, 2, 2, 6, 6}), {0, 3, 1, 4, 2});
  fires(name, batch_norm(reshape(shuffled, {1, 3, 12, 12})), "Conv Reshape Permute Reshape");
  const auto joined = [&](ValueId other) { return batch_norm(add(hir::Concat{1}, {conv(image, 2, 1), other})); };
  fires(name, joined(conv(image, 3, 3, 1)), "Conv Conv Concat");
  fires(name, joined(constant(at::randn({1, 1, 6, 6}))), "Conv Concat");
  holds_back(name, joined(softmax(image)));
  fires(name, batch_norm(binary(Sub, conv(image, 4, 1), conv(image, 4, 3, 1))), "Conv Conv Binary");
  holds_back(name, batch_norm(binary(Add, conv(image, 4, 1), image)));
  const ValueId embedded = add(hir::Gather{}, {constant(at::randn({9, 8})), integers({1, 5}, 0, 8)});
  fires(name, batch_norm(embedded, 2), "Gather");
  holds_back(name, batch_norm(embedded, 1));
  const ValueId pooled = pool(conv(image, 4, 1), PoolKind::Max, 2, 2);
  fires(name, with_scalar(Mul, pooled, 2), "Conv Pool");
  holds_back(name, with_scalar(Mul, pooled, -2));
  holds_back(name, batch_norm(linear(tokens, 3), 1));
  const ValueId shared = conv(image, 4, 1);
  holds_back(name, binary(Add, batch_norm(shared), shared));

  const ValueId both = linear(tokens, 8);
  const auto columns = [&](int64_t start) { return add(hir::Slice{2, start, 4}, {both}); };
  const auto attention = [&](int64_t keys) {
    return with_scalar(Div, add(hir::MatMul{}, {columns(0), permute(columns(keys), {0, 2, 1})}), 2);
  };
  fires(name, attention(4), "Linear Slice Slice Permute MatMul");
  holds_back(name, attention(3));
}

BOOST_AUTO_TEST_CASE(trained_weights_keep_their_integers) {
  const ValueId y = conv(batch_norm(image), 4, 1);
  hir::Weights& weights = last<hir::Conv>().weights;
  put_on_grid(weights, 4);
  weights.grid->trained = true;
  const at::Tensor integers = hir::integer_weights(weights);
  fires("fold_affine_back", batch_norm(y), "Affine Conv");
  BOOST_TEST(hir::integer_weights(result.nodes[1].as<hir::Conv>()->weights).abs().equal(integers.abs()));

  const ValueId lowest = conv(image, 1, 1);
  last<hir::Conv>().weights = {at::full({1, 4, 1, 1}, -8.0), at::zeros({1}), {{{1}, -8, 7, 4, true}}};
  holds_back("fold_affine_back", with_scalar(Mul, lowest, -1));
}

BOOST_AUTO_TEST_CASE(fold_affine_forward) {
  const std::string name = "fold_affine_forward";
  const ValueId inner = softmax(image);
  fires(name, conv(pad(batch_norm(as_float(integers({1, 4, 6, 6}, 0, 255))), 0), 6, 3, 1, 2), "Cast Conv");
  fires(name, conv(batch_norm(inner), 4, 3, 0, 4), "Softmax Conv");
  fires(name, conv(with_scalar(Mul, inner, 3), 4, 3, 1), "Softmax Conv");
  fires(name, linear(reshape(batch_norm(inner), {1, 144}), 3), "Softmax Reshape Linear");
  holds_back(name, conv(batch_norm(inner), 4, 3, 1));
  holds_back(name, linear(batch_norm(tokens, 1), 3));
  holds_back(name, conv(add(hir::Affine{1, at::tensor({1.F, 1e-6F, 1.F, 1.F}), at::ones({4})}, {image}), 4, 3, 1));
}

BOOST_AUTO_TEST_CASE(fold_pad) {
  fires("fold_pad", conv(pad(image, 0), 4, 3, 1, 1, 2), "Conv");
  fires("fold_pad", pool(pad(image, 0), PoolKind::Average, 3, 2), "Pool");
  fires("fold_pad", pool(pad(relu(conv(image, 4, 1)), 0), PoolKind::Max, 2, 2), "Conv Pool");
  holds_back("fold_pad", pool(pad(image, 0), PoolKind::Max, 2, 2));
  holds_back("fold_pad", conv(pad(image, 1), 4, 3));
  holds_back("fold_pad", conv(pad(image, 0, 1), 4, 3));
}

BOOST_AUTO_TEST_CASE(fuse_clamp) {
  fires("fuse_clamp", unary(Clamp, relu(reshape(pool(conv(image, 4, 1), PoolKind::Max, 2, 2), {36})), -1, 1),
        "Conv Pool Reshape");
  fires("fuse_clamp", relu(add(hir::Concat{1}, {conv(image, 4, 1), batch_norm(image)})), "Conv Affine Concat");
  const ValueId shared = conv(image, 4, 1);
  holds_back("fuse_clamp", add(hir::Concat{1}, {relu(shared), shared}));
  holds_back("fuse_clamp", unary(Clamp, pad(shared, 0), 1, 2));
}

BOOST_AUTO_TEST_CASE(formulas) {
  const ValueId x = linear(tokens, 8);
  const auto is_named = [&](ValueId value, Function function) {
    fires("name_formula", linear(value, 2), "Linear Unary Linear");
    BOOST_TEST((result.nodes[1].as<hir::Unary>()->formula == hir::Formula{{function}}), hir::name_of(function));
  };
  const auto gelu_around = [&](ValueId s) { return with_scalar(Mul, binary(Mul, x, with_scalar(Add, s, 1)), 0.5); };
  is_named(gelu_around(unary(Erf, with_scalar(Div, x, std::numbers::sqrt2))), Gelu);
  const ValueId cubic = binary(Add, x, with_scalar(Mul, unary(Pow, x, 3), 0.044715));
  is_named(gelu_around(unary(Tanh, with_scalar(Mul, cubic, std::sqrt(2 / std::numbers::pi)))), GeluTanh);
  is_named(binary(Mul, x, unary(Sigmoid, x)), Silu);
  is_named(binary(Mul, x, with_scalar(Div, unary(Clamp, with_scalar(Add, x, 3), 0, 6), 6)), HardSwish);
  const ValueId quick_gelu = binary(Mul, x, unary(Sigmoid, with_scalar(Mul, x, 1.702)));
  fires("fuse_formula", quick_gelu, "Linear Unary");
  holds_back("name_formula", quick_gelu);
  holds_back("fuse_formula", binary(Mul, tokens, unary(Sigmoid, x)));
  fires("fuse_into_table", unary(Sqrt, relu(with_scalar(Add, tokens, 1))), "Unary");
  holds_back("fuse_into_table", unary(Tanh, batch_norm(tokens)));
}

BOOST_AUTO_TEST_CASE(recognize_norm) {
  const std::string name = "recognize_norm";
  const auto centered = [&](ValueId x, int64_t axis) { return binary(Sub, x, reduce(ReduceKind::Mean, x, {axis})); };
  const auto mean_square = [&](ValueId x, int64_t axis) { return reduce(ReduceKind::Mean, unary(Pow, x, 2), {axis}); };
  const auto layer_norm = [&](ValueId x, int64_t axis) {
    return binary(Div, centered(x, axis), unary(Sqrt, with_scalar(Add, mean_square(centered(x, axis), axis), 0.1)));
  };
  fires(name, batch_norm(layer_norm(tokens, 2), 2), "Normalize");
  fires(name, batch_norm(layer_norm(image, 1)), "Permute Normalize Permute");
  fires(name, binary(Mul, unary(Rsqrt, with_scalar(Add, mean_square(tokens, 2), 1e-6)), tokens), "Normalize");
  const ValueId length = unary(Sqrt, reduce(ReduceKind::Sum, binary(Mul, tokens, tokens), {2}));
  fires(name, binary(Div, tokens, add(hir::Expand{{1, 5, 8}}, {with_scalar(Max, length, 1e-12)})), "Normalize");
  holds_back(name, binary(Div, tokens, with_scalar(Add, length, 0.5)));
  holds_back(name, binary(Div, tokens, mean_square(tokens, 2)));
  holds_back(name, binary(Div, tokens, unary(Sqrt, mean_square(centered(tokens, 2), 2))));
}

BOOST_AUTO_TEST_CASE(recognize_softmax) {
  const auto shares = [&](ValueId x, ReduceKind kind) { return binary(Div, x, reduce(kind, x, {2})); };
  const ValueId powers = unary(Exp, binary(Sub, tokens, reduce(ReduceKind::Max, tokens, {2})));
  fires("recognize_softmax", shares(powers, ReduceKind::Sum), "Softmax");
  holds_back("recognize_softmax", shares(powers, ReduceKind::Mean));
  holds_back("recognize_softmax", shares(unary(Sigmoid, tokens), ReduceKind::Sum));
}

BOOST_AUTO_TEST_CASE(softmax_mask) {
  const std::string name = "softmax_mask";
  const at::Tensor lengths = at::arange(1, kSamples + 1).view({-1, 1, 1});
  const ValueId present = reshape(input((at::arange(5) < lengths).to(at::kLong)), {1, 1, 1, 5});
  const at::Tensor future = at::ones({5, 5}).triu(1) > 0;
  for (const double fill : {-kInfinity, kLowest, -1e9, -1e4}) {
    fires(name, softmax(with_scalar(Mul, where(constant(future), scalar(fill), scores), 0.5)), "Affine Softmax");
    const ValueId biased = binary(Add, scores, constant(at::randn({5, 5}).masked_fill(future, fill)));
    fires(name, softmax(reshape(biased, {2, 5, 5})), "Binary Reshape Softmax");
    const ValueId absent = binary(Sub, scalar(1), as_float(add(hir::Expand{{1, 1, 5, 5}}, {present})));
    const ValueId filled = where(add(hir::Cast{at::kBool}, {absent}), scalar(fill), absent);
    fires(name, softmax(binary(Add, scores, filled)), "Reshape Cast Affine Cast Compare Softmax");
    if (std::isinf(fill)) continue;
    fires(name, softmax(binary(Add, scores, with_scalar(Mul, absent, fill))), "Reshape Compare Softmax");
  }
  fires(name, softmax(binary(Add, scores, constant(future * -100.0))), "Softmax");
  holds_back(name, softmax(binary(Add, scores, constant(at::linspace(-120, 0, 25).view({5, 5})))));
  holds_back(name, softmax(binary(Add, scores, with_scalar(Mul, softmax(scores), -1e4))));
}

BOOST_AUTO_TEST_CASE(rows_that_are_masked_throughout_keep_their_float_results) {
  const ValueId keep = input(at::rand({kSamples, 5, 5}) < 0.2);
  const auto masked_by = [&](double fill) {
    return softmax(binary(Add, scores, where(keep, scalar(0), scalar(fill))));
  };
  fires("softmax_mask", masked_by(-kInfinity), "Reshape Softmax");
  fires("softmax_mask", masked_by(kLowest), "Reshape Reduce Softmax Where");
  fires("softmax_mask", masked_by(-1e4), "Reshape Reduce Compare Binary Softmax");
}

BOOST_AUTO_TEST_CASE(finite_fill) {
  const ValueId keep = constant(at::arange(8) % 3 == 0);
  const ValueId masked = where(keep, tokens, scalar(-1e9));
  fires("finite_fill", reduce(ReduceKind::Max, masked, {2}), "Reduce Where Reduce");
  fires("finite_fill", reduce(ReduceKind::ArgMax, masked, {2}), "Reduce Reduce Binary Affine Binary Where Reduce");
  fires("finite_fill", unary(Sigmoid, masked), "Unary Where");
  const ValueId added_mask = reshape(where(booleans({2, 4}), scalar(-INFINITY), scalar(0)), {8});
  fires("finite_fill", add(hir::Cast{at::kBool}, {added_mask}), "Reshape");
  const ValueId raised = permute(where(keep, tokens, scalar(kInfinity)), {0, 2, 1});
  std::ignore = rewritten(reduce(ReduceKind::ArgMin, raised, {1}));
  BOOST_TEST(counts.contains("finite_fill"));
  const ValueId lines = where(constant(at::arange(8) % 2 == 0), tokens, scalar(-1e9));
  fires("finite_fill", add(hir::Pool{hir::Pool::Kind::Max, {2}, {{2}, {1}, {0}, {0}}}, {lines}), "Reduce Where Pool");
  const ValueId shifted = binary(Sub, masked, reduce(ReduceKind::Max, masked, {2}));
  fires("finite_fill", unary(Exp, shifted), "Reduce Where Reduce Binary Unary Where");
  holds_back("finite_fill", reduce(ReduceKind::Max, with_scalar(Sub, tokens, 1e5), {2}));
  holds_back("finite_fill", unary(Abs, masked));
  holds_back("finite_fill", reduce(ReduceKind::Max, where(keep, tokens, scalar(-1)), {2}));
}

BOOST_AUTO_TEST_CASE(saturate_fill) {
  const ValueId keep = booleans({8});
  holds_back("saturate_fill", where(keep, tokens, scalar(-9999)));
  holds_back("saturate_fill", unary(Abs, where(keep, tokens, scalar(-1e9))));
  output(reshape(where(keep, tokens, scalar(-1e9)), {40}));
  graph.tidy();
  const at::Tensor before = hir::run(graph, samples)[0];
  BOOST_TEST(lowering::apply_rewrites(graph).contains("saturate_fill"));
  BOOST_TEST(hir::run(graph, samples)[0].equal(before.masked_fill(before == -1e9, -kInfinity)));
}

BOOST_AUTO_TEST_CASE(tensor_index) {
  const auto indexed = [&](Shape shape) {
    const std::vector<ValueId> outputs =
        graph.add_node(hir::Compact{true}, {normal(std::move(shape)), booleans({6})}, 0);
    graph.outputs = {{outputs[1]}};
    return outputs[0];
  };
  fires("tensor_index", indexed({6}), "Compact");
  fires("tensor_index", indexed({6, 3}), "Reshape Expand Reshape Reshape Compact Cast Reduce Reshape");
  holds_back("tensor_index", indexed({6, 3, 2}));
}

BOOST_AUTO_TEST_CASE(matrix_products) {
  const auto product = [&](ValueId a, ValueId b) { return add(hir::MatMul{}, {a, b}); };
  fires("batch_matmul", product(scores, normal({3, 1, 5, 1})), "MatMul");
  BOOST_TEST(result.nodes[0].as<hir::MatMul>()->matrix_vector);
  holds_back("batch_matmul", product(scores, scores));
  holds_back("batch_matmul", product(normal({2, 5, 5}), normal({2, 5, 1})));
  fires("constant_matmul", product(tokens, constant(at::randn({8, 3}))), "Linear");
  fires("constant_matmul", product(constant(at::randn({1, 3, 5})), tokens), "Permute Linear Permute");
  holds_back("constant_matmul", product(scores, constant(at::randn({2, 5, 3}))));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::test
