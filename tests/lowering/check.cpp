#include "tests/lowering/check.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>
#include <map>

#include "ir/lir/elements.hpp"
#include "ir/lir/interpreter.hpp"

namespace itc::test {
namespace {

at::Tensor reals_of(std::span<const std::byte> data, const lir::Tensor& tensor) {
  const at::Tensor integers = at::tensor(lir::decode(data, lir::element_size(tensor)));
  return (integers - tensor.quantizer.zero_point).to(at::kDouble) * tensor.quantizer.scale;
}

/// How far the node's result may be from the exact one for its own inputs.
double bound_for(const hir::Graph& graph, const hir::Node& node, const Quantizer& y) {
  const double x = graph[node.inputs[0]].quantizer->scale;
  const double range = static_cast<double>(y.scale) * (y.max - y.min);
  const double rounding = 0.6 * y.scale;
  if (node.as<hir::Recurrent>() != nullptr) return rounding + 4e-3;
  if (const auto weights = hir::weights_of(node.op); !weights.empty()) {
    // The bias is rounded too, and a sum of 48 bits leaves its multiplier only 14.
    const bool is_long = weights[0]->grid->bits > 8 && weights[0]->values.size(1) > 65536;
    return rounding + 0.5 * x * std::ranges::max(weights[0]->grid->scales) + (is_long ? range / 16384 : 0);
  }
  if (node.as<hir::Unary>() != nullptr) return y.bits <= 8 ? 0.76 * y.scale : 1.55 * y.scale;
  if (node.as<hir::Softmax>() != nullptr) return rounding + 2e-4 * range;
  if (node.as<hir::Normalize>() != nullptr || node.as<hir::Resample>() != nullptr) return rounding + 4e-4 * range;
  return rounding;
}

void check_node(const hir::Graph& graph, const hir::Node& node, ValueId id, const at::Tensor& found, at::Tensor exact) {
  const Quantizer& y = *graph[id].quantizer;
  const bool is_float = exact.is_floating_point();
  if (is_float) exact = exact.clamp(y.dequantize(y.min), y.dequantize(y.max));
  const auto error = (found - exact.to(at::kDouble)).abs().nan_to_num(0).max().item<double>();
  BOOST_TEST(error <= (is_float ? bound_for(graph, node, y) : 0),
             hir::name_of(node.op) << " " << id << " is off by " << error / y.scale << " steps of " << y.scale);
}

}  // namespace

void check_lowering(const Model& model, hir::Graph graph, const lowering::LoweringOptions& options) {
  // Outputs are put in order after all else, so asking for every value leaves the rest of the program as it is.
  for (const hir::Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) graph.outputs.push_back({id});
  }
  const auto [program, placements] = lowering::lower(graph, options);
  const lir::Interpreter interpreter(program);
  const hir::Edges edges(graph);
  for (int64_t sample = 0; sample < Model::kSamples; ++sample) {
    std::map<lir::TensorId, at::Tensor> stored;
    const auto results = interpreter.run(model.stored_sample(program, sample), [&](lir::TensorId id, auto data) {
      stored[id] = reals_of(data, program.tensors[id]);
    });
    std::map<ValueId, at::Tensor> found;
    for (size_t i = 0; i < results.size(); ++i) {
      const lir::Port& port = program.outputs[i];
      found[graph.outputs[i].value] = reals_of(results[i].data, program.tensors[port.tensor]).view(port.shape);
    }
    for (const auto& [id, place] : placements) {
      if (!found.contains(id) || !stored.contains(place.tensor)) continue;
      BOOST_TEST(
          stored[place.tensor].as_strided(graph[id].shape, place.view.strides, place.view.offset).equal(found[id]));
    }
    hir::Tensors inputs;
    for (const at::Tensor& values : model.samples) inputs.push_back(values.slice(0, sample, sample + 1));
    std::ignore = hir::run(graph, inputs, [&](ValueId id, const at::Tensor& exact) {
      if (edges.writer[id]) {
        check_node(graph, graph.nodes[*edges.writer[id]], id, found[id], exact);
        return found[id].unsqueeze(0).to(exact.dtype());
      }
      const bool is_threshold = graph[id].is_constant() && !edges.readers[id].empty() &&
                                graph.nodes[edges.readers[id][0]].as<hir::Compare>() != nullptr;
      // Adding zero turns -0 into 0, as storing it does.
      const at::Tensor held =
          exact.is_floating_point() && !is_threshold ? hir::fake_quantize(exact, *graph[id].quantizer) + 0.0 : exact;
      if (found.contains(id)) BOOST_TEST(at::allclose(found[id], held.to(at::kDouble)));
      return held;
    });
  }
}

lowering::RewriteCounts check_rewrites(hir::Graph& graph, const hir::Tensors& samples,
                                       const lowering::RewriteNames& switched_off) {
  const hir::Graph before = graph;
  const hir::Tensors expected = hir::run(before, samples);
  lowering::RewriteCounts counts = lowering::apply_rewrites(graph, switched_off);
  for (const hir::Tensors& found : {hir::run(graph, samples), hir::run(before, samples)}) {
    for (size_t i = 0; i < found.size(); ++i) {
      BOOST_TEST((found[i].sizes() == expected[i].sizes() && at::allclose(found[i], expected[i], 1e-3, 2e-4)),
                 "results differ between " << operators_of(before) << " and " << operators_of(graph));
    }
  }
  hir::Graph again = graph;
  BOOST_TEST(lowering::apply_rewrites(again, switched_off).empty());
  return counts;
}

}  // namespace itc::test
