#include "quant/wavefront.hpp"

#include <boost/test/unit_test.hpp>

#include "tests/quant/networks.hpp"

using namespace itc;

BOOST_AUTO_TEST_CASE(samples_that_join_late_catch_up_at_any_position) {
  const test::Network net = test::small_cnn();
  const hir::Samples early = net.samples(4);
  const hir::Samples late = net.samples(3);
  const at::Tensor expected = hir::run(net.graph, {at::cat({early.read(0, 4)[0], late.read(0, 3)[0]})})[0];
  const auto end = static_cast<int>(net.graph.nodes.size());
  for (int position = 0; position <= end; ++position) {
    quant::Wavefront wavefront(net.graph, early);
    wavefront.advance_to(position);
    wavefront.add(late);
    wavefront.advance_to(end);
    BOOST_TEST(at::allclose(at::cat(wavefront[net.graph.outputs[0].value]), expected, 1e-4, 1e-4));
  }
}
