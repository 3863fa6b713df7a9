#include "quant/synthesize.hpp"

#include <boost/test/unit_test.hpp>

#include "quant/quantize.hpp"
#include "tests/quant/networks.hpp"

using namespace itc;
using namespace itc::test;

namespace {

/// Appends a BatchNorm that was trained on the samples.
hir::ValueId normalized(Network& net, hir::ValueId value, const hir::Samples& samples) {
  const at::Tensor seen = hir::run(net.finish(value), samples.read(0, samples.count))[0].movedim(2, 0).flatten(1);
  const at::Tensor gain = seen.var(1).rsqrt();
  return net.add(hir::Affine{1, gain, -seen.mean(1) * gain, seen.mean(1), seen.var(1)}, {value}, true);
}

}  // namespace

BOOST_AUTO_TEST_CASE(batch_norm_reveals_the_level_of_the_inputs) {
  for (const auto& [centre, spread] : {std::pair{120.0, 25.0}, {-0.3, 0.02}}) {
    Network net({1, 3, 8, 8});
    const hir::Samples real = hir::samples_of({net.samples(128).read(0, 128)[0] * spread + centre});
    const hir::ValueId stem = normalized(net, net.conv(net.x, 8, 3, 1, false), real);
    net.finish(net.conv(normalized(net, net.conv(stem, 8, 3, 1, false), real), 4, 1, 1, false));
    const hir::Samples made = quant::samples_from_batch_norm(net.graph, {}).value();
    BOOST_TEST(std::abs(made.read(0, made.count)[0].mean().item<double>() - centre) < spread);
    BOOST_TEST(sqnr(net.graph, quant::quantize(net.graph, made, {.synthetic_samples = true}).graph, real) > 20);
  }
}

BOOST_AUTO_TEST_CASE(without_batch_norm_only_a_range_gives_samples) {
  const Network net = small_cnn();
  BOOST_TEST(!quant::samples_from_batch_norm(net.graph, {}).has_value());
  const std::vector<InputRange> pixels{{0, 255}};
  const hir::Graph graph = quant::quantize(net.graph, quant::samples_from_ranges(net.graph, pixels),
                                           {.synthetic_samples = true, .input_ranges = pixels})
                               .graph;
  BOOST_TEST(graph[net.x].quantizer->scale == 1);
  BOOST_TEST(graph[net.x].quantizer->zero_point == -128);
}
