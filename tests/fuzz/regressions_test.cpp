// Graphs that campaigns have found faults with, each taken through all oracles that need no other program.

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "fuzz/growth.hpp"
#include "fuzz/judge.hpp"

namespace itc::fuzz {
namespace {

void check_passes(const Generator& generate, const quant::Options& options = {.effort = quant::Effort::Fast}) {
  Registry registry;
  registry.add({"case", "", 1, generate});
  Trial trial{Growth::grow(registry, 1)};
  trial.settings.name = "model";
  trial.settings.quantization = options;
  const std::optional<Failure> failure = judge(trial, {}).failure;
  BOOST_TEST(!failure, (failure ? failure->stage + ": " + failure->message : ""));
}

Ref normal(Growth& g, Shape shape) {
  shape.insert(shape.begin(), kSampleCount);
  return g.argument(g.normal(shape));
}

BOOST_AUTO_TEST_SUITE(regressions)

BOOST_AUTO_TEST_CASE(fake_quantize_with_one_scale) {
  check_passes([](Growth& g) { g.call("fake_quantize_per_tensor_affine", {normal(g, {1, 8}), 0.02, 138, 0, 255}); });
}

BOOST_AUTO_TEST_CASE(antialiased_resize) {
  check_passes(
      [](Growth& g) { g.call("_upsample_bilinear2d_aa.vec", {normal(g, {1, 2, 5, 13}), Shape{3, 4}, false}); });
}

BOOST_AUTO_TEST_CASE(an_output_that_rewrites_make_constant) {
  check_passes([](Growth& g) {
    const Ref zero = g.call("masked_fill.Scalar", {normal(g, {1, 1}), g.constant(at::ones({1, 1}, at::kBool)), 0});
    g.call("matmul", {zero, g.constant(g.normal({1, 31}))});
  });
}

BOOST_AUTO_TEST_CASE(indices_into_a_single_column) {
  check_passes([](Growth& g) {
    g.call("index_select", {normal(g, {3, 1}), 1, g.argument(at::zeros({kSampleCount, 8}, at::kLong))});
  });
}

BOOST_AUTO_TEST_CASE(a_fold_whose_windows_all_lie_in_the_padding) {
  check_passes([](Growth& g) {
    const Shape ones{1, 1};
    g.call("col2im", {normal(g, {1, 2, 4}), ones, ones, ones, ones, Shape{2, 2}});
  });
}

BOOST_AUTO_TEST_CASE(a_mean_that_cancels) {
  check_passes([](Growth& g) {
    g.call("adaptive_avg_pool1d", {g.call("layer_norm", {normal(g, {1, 17, 47}), Shape{47}}), Shape{1}});
  });
}

BOOST_AUTO_TEST_CASE(rows_of_a_batch_that_touch_slightly) {
  check_passes([](Growth& g) {
    const Ref x = normal(g, {2, 40});
    g.call("add.Tensor", {x, g.call("mean", {x}), 0.1});
  });
}

BOOST_AUTO_TEST_CASE(a_constant_state_for_a_batch_of_two) {
  check_passes([](Growth& g) {
    const Refs states{g.constant(g.normal({1, 2, 3})), g.constant(g.normal({1, 2, 3}))};
    const Refs weights{g.constant(g.normal({12, 2})), g.constant(g.normal({12, 3}))};
    g.call("alias", {g.call("lstm.input", {normal(g, {2, 8, 2}), states, weights, false, 1, 0.0, false, false, true})});
  });
}

BOOST_AUTO_TEST_CASE(fitting_a_layer_whose_input_rewrites_make_constant) {
  const auto generate = [](Growth& g) {
    g.call("conv2d", {g.call("triu", {normal(g, {1, 2, 4, 1}), 1}), g.constant(g.normal({2, 2, 1, 1}))});
  };
  check_passes(generate, {.effort = quant::Effort::Normal});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::fuzz
