// An oracle is worth only what it rejects, so each one gets a model with a fault.

#include "fuzz/oracles/oracles.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "driver/candidate.hpp"
#include "driver/device/process.hpp"
#include "driver/integer_model.hpp"
#include "frontend/import.hpp"
#include "fuzz/export_archive.hpp"
#include "fuzz/growth.hpp"
#include "fuzz/shrink.hpp"

namespace itc::fuzz {
namespace {

struct OneLayer {
  OneLayer() {
    Registry registry;
    registry.add({"linear", "", 1, [](Growth& g) {
                    g.call("linear", {g.argument(g.normal({kSampleCount, 1, 9})), g.constant(g.normal({40, 9}))});
                  }});
    model = Growth::grow(registry, 1);
    const device::TemporaryFolder folder;
    save_export_archive(model, folder.path() / "model.pt2");
    graph = frontend::import_model(folder.path() / "model.pt2");
  }

  Model model;
  hir::Graph graph;
};

BOOST_AUTO_TEST_SUITE(oracles)

BOOST_FIXTURE_TEST_CASE(a_slightly_wrong_bias_differs_from_libtorch, OneLayer) {
  BOOST_CHECK_NO_THROW(check_against_libtorch(graph, model));
  hir::Weights& weights = *hir::weights_of(graph.nodes.front().op).at(0);
  weights.bias = weights.bias + 0.01;
  BOOST_CHECK_THROW(check_against_libtorch(graph, model), std::runtime_error);
}

BOOST_FIXTURE_TEST_CASE(rounding_down_leaves_the_bound, OneLayer) {
  const Candidate right = build_candidate(graph, hir::samples_of(samples_of(model, graph)), {});
  const IntegerSamples samples = quantize_inputs(right.program(), samples_of(model, graph));
  BOOST_CHECK_NO_THROW(check_operators(right.quantized.graph, right.lowered, samples));
  lowering::Lowered wrong = right.lowered;
  auto& conv = std::get<lir::Conv>(wrong.program.nodes.front().op);
  for (size_t c = 0; c < conv.bias.size(); ++c) conv.bias[c] -= (int64_t{1} << (conv.shift - 1)) / conv.multiplier[c];
  BOOST_CHECK_THROW(check_operators(right.quantized.graph, wrong, samples), std::runtime_error);
  BOOST_CHECK_THROW(check_same_results(right.lowered.program, wrong.program, samples), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(a_failure_shrinks_to_the_call_and_the_setting_that_cause_it) {
  Registry registry = Registry::standard();
  registry.set_weight("tanh", 40);
  const auto fails = [](const Trial& trial) {
    return trial.settings.quantization.power_of_two && std::ranges::count(trial.model.calls, "tanh", &Call::target) > 0;
  };
  uint64_t seed = 0;
  Trial trial;
  while (!fails(trial) || trial.model.calls.size() < 6) trial = make_trial(registry, ++seed);
  const Trial shrunk = shrink(trial, fails);
  BOOST_TEST(shrunk.model.calls.size() == 1);
  BOOST_TEST(options_of(shrunk.settings) == "--target generic --weight-bits 8 --act-bits 8 --scale pot --effort fast");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::fuzz
