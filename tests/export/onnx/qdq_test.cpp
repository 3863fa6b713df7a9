#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "driver/device/process.hpp"
#include "export/onnx/real/batch_axis.hpp"
#include "export/onnx/write.hpp"
#include "ir/hir/evaluate.hpp"
#include "tests/export/onnx/shared_runtime.hpp"

namespace itc::onnx_export {
namespace {

using hir::ValueId;

struct Fixture {
  Fixture() { graph.layers.push_back({.id = "layer"}); }

  ValueId input(const Shape& shape) { return graph.add_input("x", at::kFloat, shape); }
  ValueId add(hir::Op op, std::vector<ValueId> operands) { return graph.add(std::move(op), std::move(operands), 0); }

  std::optional<BatchAxis> batch_axis(ValueId of, ValueId output) {
    graph.outputs = {{output}};
    hir::Graph tidy = graph;
    tidy.tidy();
    return find_batch_axes(tidy)[of];
  }

  /// Checks each sample alone, and all in one batch if the file takes one. Returns whether it does.
  bool check_qdq(ValueId output, const at::Tensor& samples, double tolerance) {
    graph.outputs = {{output}};
    const at::Tensor expected = hir::run(graph, {samples}, [&](ValueId id, const at::Tensor& x) {
      return graph[id].quantizer ? hir::fake_quantize(x, *graph[id].quantizer) : x;
    })[0];
    const device::TemporaryFolder folder;
    write_qdq(graph, folder.path() / "model.onnx");
    std::vector<hir::Tensors> inputs;
    for (const at::Tensor& sample : samples.unbind()) inputs.push_back({sample});
    const std::vector<hir::Tensors> results = shared_runtime().run(folder.path() / "model.onnx", inputs);
    for (size_t run = 0; run < results.size(); ++run) {
      BOOST_TEST((results[run][0] - expected[run % inputs.size()]).abs().max().item<double>() <= tolerance);
    }
    return results.size() > inputs.size();
  }

  hir::Graph graph;
};

hir::Weights on_grid(const at::Tensor& integers, float scale, const at::Tensor& bias, int bits) {
  return {integers * scale, bias, hir::WeightGrid{{scale}, -(1 << (bits - 1)), (1 << (bits - 1)) - 1, bits}};
}

BOOST_FIXTURE_TEST_SUITE(qdq, Fixture)

BOOST_AUTO_TEST_CASE(the_batch_is_followed_into_other_axes_and_back) {
  const ValueId x = input({1, 3, 4});
  const ValueId rows = add(hir::Reshape{{3, 4}}, {add(hir::Permute{{1, 0, 2}}, {x})});
  const ValueId projected = add(hir::Linear{{at::randn({4, 4}), at::randn({4})}}, {rows});
  const ValueId heads = add(hir::Permute{{1, 0, 2}}, {add(hir::Reshape{{3, 2, 2}}, {projected})});
  const ValueId scores = add(hir::MatMul{}, {heads, add(hir::Permute{{0, 2, 1}}, {heads})});
  const ValueId biased = add(hir::Binary{}, {scores, graph.add_constant(at::randn({2, 3, 3}))});
  const ValueId y = add(hir::Reshape{{1, 18}}, {add(hir::Softmax{2}, {biased})});
  BOOST_TEST((batch_axis(rows, y) == BatchAxis{0, 3}));
  BOOST_TEST((batch_axis(heads, y) == BatchAxis{0, 1}));
  BOOST_TEST(check_qdq(y, at::randn({3, 1, 3, 4}), 1e-4));
}

BOOST_AUTO_TEST_CASE(work_along_axis_0_fixes_the_batch) {
  const ValueId x = input({1, 4});
  BOOST_TEST(batch_axis(x, add(hir::Softmax{1}, {x})).has_value());
  BOOST_TEST(!batch_axis(x, add(hir::Softmax{0}, {x})).has_value());
  BOOST_TEST(!batch_axis(x, add(hir::Reduce{.axes = {0, 1}}, {x})).has_value());
  BOOST_TEST(!batch_axis(x, add(hir::Concat{0}, {x, x})).has_value());
  BOOST_TEST(!batch_axis(x, add(hir::Expand{{2, 4}}, {x})).has_value());
  BOOST_TEST(!batch_axis(x, add(hir::MatMul{}, {add(hir::Permute{{1, 0}}, {x}), x})).has_value());
}

BOOST_AUTO_TEST_CASE(every_width_keeps_to_its_range_and_clamp) {
  const ValueId x = input({1, 41});
  const ValueId y = add(hir::Affine{0, at::tensor({3.0F}), at::tensor({0.0F})}, {x});
  for (int bits = 2; bits <= 16; ++bits) {
    const int32_t half = 1 << (bits - 1);
    for (const int32_t zero_point : {0, -1}) {
      graph[y].quantizer = {2.0F / static_cast<float>(half), zero_point, -half + bits % 2, half - 1, bits};
      graph.nodes[0].clamp = bits % 3 == 2 ? hir::Clamp{0, 1.25} : hir::Clamp{};
      BOOST_TEST_CONTEXT(bits << " bits") { check_qdq(y, at::linspace(-1, 1, 41).view({1, 1, 41}), 0); }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_bias_beyond_int32_survives) {
  const ValueId x = input({1, 2});
  const ValueId y = add(hir::Linear{on_grid(at::full({2, 2}, 3e4F), 1e-6F, at::tensor({50.0F, -0.01F}), 16)}, {x});
  graph[x].quantizer = {1e-4F, 0, -32768, 32767, 16};
  graph[y].quantizer = {2e-3F, 0, -32768, 32767, 16};
  check_qdq(y, at::rand({2, 1, 2}), 2.1e-3);
}

BOOST_AUTO_TEST_CASE(a_second_quantizer_is_not_merged_with_the_first) {
  const ValueId x = input({1, 1});
  const ValueId copy = add(hir::Requantize{}, {x});
  const ValueId y = add(hir::Linear{on_grid(at::ones({1, 1}), 1, at::tensor({5.0F}), 8)}, {copy});
  graph[x].quantizer = {0.01F, -128, -128, 127, 8};
  graph[copy].quantizer = {0.04F, -128, -128, 127, 8};
  graph[y].quantizer = {0.04F, -128, -128, 127, 8};
  check_qdq(y, at::rand({4, 1, 1}), 0.041);
}

BOOST_AUTO_TEST_CASE(a_signed_product_with_a_constant_does_not_saturate) {
  const ValueId x = input({1, 2, 4});
  const ValueId constant = graph.add_constant(at::full({4, 1}, 127.0F));
  const ValueId y = add(hir::MatMul{}, {x, constant});
  graph[x].quantizer = graph[constant].quantizer = {1, 0, -128, 127, 8};
  graph[y].quantizer = {512, 0, -128, 127, 8};
  check_qdq(y, at::full({1, 1, 2, 4}, 120.0F), 512);
}

BOOST_AUTO_TEST_CASE(a_flat_softmax_keeps_its_fine_steps) {
  const ValueId x = input({1, 4});
  const ValueId y = add(hir::Softmax{1}, {x});
  graph[x].quantizer = {0.001F, -128, -128, 127, 8};
  graph[y].quantizer = {0.0012F, -128, -128, 127, 8};
  check_qdq(y, at::rand({4, 1, 4}) / 4, 0.0013);
}

BOOST_AUTO_TEST_CASE(an_integer_input_keeps_its_type) {
  const ValueId pixels = graph.add_input("pixels", at::kByte, {1, 3});
  graph.outputs = {{add(hir::Cast{at::kFloat}, {pixels})}};
  const device::TemporaryFolder folder;
  write_qdq(graph, folder.path() / "model.onnx");
  const at::Tensor sample = at::full({1, 3}, 200, at::kByte);
  BOOST_TEST(shared_runtime().run(folder.path() / "model.onnx", {{sample}})[0][0].equal(sample.to(at::kFloat)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::onnx_export
