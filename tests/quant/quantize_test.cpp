#include "quant/quantize.hpp"

#include <boost/test/unit_test.hpp>

#include "quant/width_ladder.hpp"
#include "tests/quant/networks.hpp"

using namespace itc;
using namespace itc::test;
using quant::Effort;

namespace {

std::vector<hir::Weights> all_weights(const hir::Graph& graph) {
  std::vector<hir::Weights> found;
  for (const hir::Node& node : graph.nodes) {
    for (const hir::Weights* weights : hir::weights_of(node.op)) found.push_back(*weights);
  }
  return found;
}

std::vector<int> input_bits_of_layers(const hir::Graph& graph) {
  std::vector<int> bits;
  for (const hir::Node& node : graph.nodes) {
    if (!hir::weights_of(node.op).empty()) bits.push_back(graph[node.inputs[0]].quantizer->bits);
  }
  return bits;
}

int widest_activation(const hir::Graph& graph) {
  int bits = 0;
  for (const hir::Node& node : graph.nodes) bits = std::max(bits, graph[node.outputs[0]].quantizer->bits);
  return bits;
}

bool is_power_of_two(float scale) {
  int exponent = 0;
  return std::frexp(scale, &exponent) == 0.5F;
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_channel_reaches_the_end_of_its_range) {
  const Network net = small_cnn();
  for (const Effort effort : {Effort::Fast, Effort::Normal}) {
    for (const bool narrow : {true, false}) {
      for (const hir::Weights& weights : all_weights(
               quant::quantize(net.graph, net.samples(32), {.narrow_weights = narrow, .effort = effort}).graph)) {
        const at::Tensor integers = hir::integer_weights(weights).flatten(1);
        BOOST_TEST((integers.abs().amax(1) >= 127).all().item<bool>());
        BOOST_TEST(integers.max().item<int>() == 127);
        BOOST_TEST(integers.min().item<int>() == (narrow ? -127 : -128));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(power_of_two_scales_are_all_powers_of_two) {
  const Network net = small_cnn();
  const hir::Graph graph = quant::quantize(net.graph, net.samples(64), {.power_of_two = true, .symmetric = true}).graph;
  for (const hir::Weights& weights : all_weights(graph))
    BOOST_TEST(std::ranges::all_of(weights.grid->scales, is_power_of_two));
  for (const hir::Node& node : graph.nodes) {
    BOOST_TEST(is_power_of_two(graph[node.outputs[0]].quantizer->scale));
    BOOST_TEST(graph[node.outputs[0]].quantizer->zero_point == 0);
  }
  BOOST_TEST(sqnr(net.graph, graph, net.samples(64)) > 20);
}

BOOST_AUTO_TEST_CASE(low_widths_spare_only_the_ends_and_the_residual_stream) {
  const Network net = small_cnn();
  quant::Options options{.weight_bits = 4, .act_bits = 4, .effort = Effort::Fast};
  const hir::Graph graph = quant::quantize(net.graph, net.samples(16), options).graph;
  std::vector<int> weight_bits;
  for (const hir::Weights& weights : all_weights(graph)) weight_bits.push_back(weights.grid->bits);
  BOOST_TEST(weight_bits == (std::vector{8, 4, 4, 4, 4, 8}));
  BOOST_TEST(input_bits_of_layers(graph) == (std::vector{8, 4, 4, 4, 4, 8}));

  options.strict_bits = true;
  const hir::Graph strict = quant::quantize(net.graph, net.samples(16), options).graph;
  BOOST_TEST(widest_activation(strict) == 4);
  for (const hir::Weights& weights : all_weights(strict)) BOOST_TEST(weights.grid->bits == 4);
}

BOOST_AUTO_TEST_CASE(more_effort_is_better_on_unseen_samples) {
  const Network net = small_cnn();
  const hir::Samples calibration = net.samples(256);
  const hir::Samples unseen = net.samples(256);
  const auto at_effort = [&](Effort effort, int weight_bits, int act_bits) {
    const quant::Options options{.weight_bits = weight_bits, .act_bits = act_bits, .effort = effort};
    return sqnr(net.graph, quant::quantize(net.graph, calibration, options).graph, unseen);
  };
  BOOST_TEST(at_effort(Effort::Normal, 3, 8) > at_effort(Effort::Fast, 3, 8) + 3);
  // Tuning gains through the scales of narrow activations. With 8 bits, chance decides whether it finds anything.
  BOOST_TEST(at_effort(Effort::Best, 2, 4) > at_effort(Effort::Normal, 2, 4) + 0.2);
}

BOOST_AUTO_TEST_CASE(equalization_saves_channels_of_very_different_sizes) {
  Network net({1, 4, 6, 6});
  const hir::ValueId expanded = net.conv(net.x, 12, 1);
  const hir::ValueId filtered = net.conv(expanded, 12, 3, 12);
  net.finish(net.conv(filtered, 4, 1, 1, false));
  const at::Tensor spread = at::logspace(-1.5, 1.5, 12);
  net.weights_of(expanded).values *= spread.view({-1, 1, 1, 1});
  net.weights_of(expanded).bias *= spread;
  net.weights_of(filtered).values /= spread.view({-1, 1, 1, 1});
  const hir::Samples samples = net.samples(128);
  const quant::Quantized with = quant::quantize(net.graph, samples, {.strict_bits = true});
  const quant::Quantized without =
      quant::quantize(net.graph, samples, {.strict_bits = true, .left_out = {quant::Method::Equalization}});
  BOOST_TEST(sqnr(net.graph, with.reference, samples) > 100);
  BOOST_TEST(sqnr(net.graph, with.graph, net.samples(64)) > sqnr(net.graph, without.graph, net.samples(64)) + 10);
}

BOOST_AUTO_TEST_CASE(a_small_part_of_a_concatenated_output_is_widened_unless_forbidden) {
  Network net({1, 16});
  const hir::ValueId boxes = net.linear(net.x, 4, false);
  const hir::ValueId scores = net.linear(net.x, 3, false);
  net.weights_of(boxes).values *= 500;
  net.finish(net.add(hir::Concat{1}, {boxes, scores}));
  const quant::Quantized safe = quant::quantize(net.graph, net.samples(64), {});
  BOOST_TEST(widest_activation(safe.graph) == 16);
  BOOST_TEST(safe.notes.at(0).find("layer2") != std::string::npos);
  BOOST_TEST(safe.graph[net.x].quantizer->bits == 8);
  BOOST_TEST(widest_activation(quant::quantize(net.graph, net.samples(64), {.strict_bits = true}).graph) == 8);
}

BOOST_AUTO_TEST_CASE(no_input_overflows_a_limited_accumulator) {
  Network net({1, 40});
  net.finish(net.linear(net.linear(net.x, 30), 5, false));
  for (const bool power_of_two : {false, true}) {
    const hir::Graph graph =
        quant::quantize(net.graph, net.samples(128), {.power_of_two = power_of_two, .accumulator_bits = 16}).graph;
    for (const hir::Node& node : graph.nodes) {
      const hir::Weights& weights = *hir::weights_of(node.op)[0];
      const Quantizer& input = *graph[node.inputs[0]].quantizer;
      const at::Tensor integers = hir::integer_weights(weights).to(at::kLong);
      const at::Tensor at_min = integers * (input.min - input.zero_point);
      const at::Tensor at_max = integers * (input.max - input.zero_point);
      const at::Tensor bias = hir::integer_bias(weights, input.scale);
      BOOST_TEST((at::maximum(at_min, at_max).sum(1) + bias).max().item<int64_t>() <= 32767);
      BOOST_TEST((at::minimum(at_min, at_max).sum(1) + bias).min().item<int64_t>() >= -32768);
    }
    BOOST_TEST(sqnr(net.graph, graph, net.samples(64)) > 12);
  }
}

BOOST_AUTO_TEST_CASE(the_bias_of_a_dead_channel_fits_32_bits) {
  Network net({1, 8});
  const hir::ValueId y = net.linear(net.x, 4, false);
  net.weights_of(y).values.slice(0, 0, 2) *= 1e-12;
  net.weights_of(y).values[1] = 0;
  net.weights_of(y).bias.fill_(2);
  const hir::Graph graph = quant::quantize(net.finish(y), net.samples(64), {}).graph;
  BOOST_TEST(hir::integer_bias(all_weights(graph)[0], graph[net.x].quantizer->scale).abs().max().item<int64_t>() <
             (1LL << 31));
  BOOST_TEST(sqnr(net.graph, graph, net.samples(64)) > 30);
}

BOOST_AUTO_TEST_CASE(the_ladder_first_takes_bits_from_the_layer_that_matters_least) {
  Network net({1, 32});
  const hir::ValueId loud = net.linear(net.x, 32, false);
  const hir::ValueId quiet = net.linear(net.x, 32, false);
  net.weights_of(quiet).values *= 1e-3;
  net.finish(net.add(hir::Binary{}, {loud, quiet}));
  const std::vector<quant::LayerBits> ladder = quant::width_ladder(net.graph, net.samples(64), {2, 4}, {});
  BOOST_REQUIRE(ladder.size() == 5);
  BOOST_TEST((ladder[2] == quant::LayerBits{{"layer1", 2}}));
  BOOST_TEST((ladder[4] == quant::LayerBits{{"layer0", 2}, {"layer1", 2}}));
}

BOOST_AUTO_TEST_CASE(a_residual_sum_of_powers_of_two_meets_no_ties) {
  const Network net = small_cnn();
  const hir::Graph graph = quant::quantize(net.graph, net.samples(128), {.power_of_two = true}).graph;
  const hir::Node& sum =
      *std::ranges::find_if(graph.nodes, [](const hir::Node& node) { return node.as<hir::Binary>() != nullptr; });
  for (const hir::ValueId id : sum.inputs)
    BOOST_TEST(graph[id].quantizer->scale >= graph[sum.outputs[0]].quantizer->scale);
}

BOOST_AUTO_TEST_CASE(aligning_to_powers_of_two_keeps_the_float_results) {
  Network net = small_cnn();
  for (hir::Node& node : net.graph.nodes) {
    if (node.clamp.low == 0) node.clamp.high = 6;
  }
  const hir::Samples samples = net.samples(64);
  const quant::Quantized model = quant::quantize(net.graph, samples, {.power_of_two = true, .strict_bits = true});
  BOOST_TEST(std::ranges::any_of(model.reference.nodes, [](const hir::Node& node) { return node.clamp.high < 6; }));
  BOOST_TEST(sqnr(net.graph, model.reference, samples) > 60);
}
