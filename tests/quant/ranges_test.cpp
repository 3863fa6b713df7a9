#include "quant/activations/ranges.hpp"

#include <boost/test/unit_test.hpp>

#include "quant/activations/outliers.hpp"
#include "quant/synthesize.hpp"
#include "tests/quant/networks.hpp"

using namespace itc;
using namespace itc::test;
using quant::Calibrator;

namespace {

/// The quantizer that an input with these samples gets.
Quantizer quantizer_of(const at::Tensor& samples, int bits, const quant::Options& options) {
  Network net(samples[0].sizes().vec());
  const quant::Statistics seen = quant::observe(net.finish(net.x), hir::samples_of({samples}), {net.x});
  return quant::choose_quantizer(seen.ranges.at(net.x), nullptr, {}, bits, options);
}

double error_of(const at::Tensor& x, const Quantizer& quantizer) {
  return (hir::fake_quantize(x, quantizer) - x).square().mean().item<double>();
}

}  // namespace

BOOST_AUTO_TEST_CASE(histograms_of_parts_add_up_to_that_of_the_whole) {
  at::manual_seed(2);
  at::Tensor all = at::cat({at::randn({500}) * 0.01, at::randn({500}) * 30});
  const std::span<const float> values = quant::elements_of(all);
  const auto of = [](std::span<const float> part) {
    return quant::Histogram(part, std::abs(std::ranges::max(part, {}, [](float x) { return std::abs(x); })));
  };
  quant::Histogram merged = of(values.first(500));
  merged.merge(of(values.last(500)));
  BOOST_TEST(merged.counts == of(values).counts);
}

BOOST_AUTO_TEST_CASE(calibrators_agree_with_their_definitions) {
  at::manual_seed(3);
  const at::Tensor x = at::randn({256, 1, 400});
  const Quantizer extremes =
      quantizer_of(x, 8, {.narrow_acts = true, .symmetric = true, .calibrator = Calibrator::MinMax});
  BOOST_TEST(extremes.scale == x.abs().max().item<float>() / 127, boost::test_tools::tolerance(1e-6F));
  BOOST_TEST(extremes.min == -127);

  const Quantizer most = quantizer_of(x, 8, {.calibrator = Calibrator::Percentile, .percentile = 99});
  BOOST_TEST(most.dequantize(most.max) == x.quantile(0.99).item<float>(), boost::test_tools::tolerance(0.02F));

  const double found = error_of(x, quantizer_of(x, 4, {.calibrator = Calibrator::LeastSquares}));
  for (const double reach : {1.5, 2.0, 2.5, 3.0, 4.0})
    BOOST_TEST(found < 1.03 * error_of(x, quant::quantizer_for({-reach, reach}, 4, {})));
}

BOOST_AUTO_TEST_CASE(values_on_a_lattice_stay_exact) {
  at::manual_seed(4);
  const at::Tensor pixels = at::randint(3, 200, {64, 1, 50}, at::kFloat);
  const Quantizer quantizer = quantizer_of(pixels, 8, {});
  BOOST_TEST(quantizer.scale == 1.0F);
  BOOST_TEST(quantizer.zero_point == -128);
  BOOST_TEST(error_of((pixels - 60) * 0.37, quantizer_of((pixels - 60) * 0.37, 8, {})) < 1e-9);
  BOOST_TEST(error_of(pixels * 100, quantizer_of(pixels * 100, 16, {})) == 0);
}

BOOST_AUTO_TEST_CASE(one_stray_value_does_not_set_the_range) {
  const Network net({1, 20});
  const at::Tensor x = at::rand({100, 1, 20});
  x[7][0][3] = 1000;
  std::vector<std::string> notes;
  BOOST_TEST(quant::without_outliers(net.graph, hir::samples_of({x}), notes).read(0, 100)[0].max().item<float>() <= 1);
  BOOST_TEST(notes.size() == 1);
  x[7][0][3] = 3;
  BOOST_TEST(quant::without_outliers(net.graph, hir::samples_of({x}), notes).read(0, 100)[0].max().item<float>() == 3);
}

BOOST_AUTO_TEST_CASE(synthetic_samples_find_the_level_of_the_training_data) {
  Network net({1, 3, 8, 8});
  const hir::ValueId features = net.conv(net.x, 16, 3, 1, false);
  const at::Tensor real = net.samples(64).read(0, 64)[0] * 25 + 120;
  const auto [variance, mean] = at::var_mean(hir::run(net.finish(features), {real})[0], {0, 1, 3, 4}, true);
  BOOST_TEST(!quant::samples_from_batch_norm(net.graph, {}));
  net.finish(net.add(hir::Affine{1, variance.rsqrt(), -mean * variance.rsqrt(), mean, variance}, {features}));
  const hir::Samples samples = *quant::samples_from_batch_norm(net.graph, {});
  const at::Tensor made = samples.read(0, samples.count)[0];
  BOOST_TEST(made.mean().item<double>() == real.mean().item<double>(), boost::test_tools::tolerance(0.1));
  BOOST_TEST(made.std().item<double>() == real.std().item<double>(), boost::test_tools::tolerance(0.3));
}
