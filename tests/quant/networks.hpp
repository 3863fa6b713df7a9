#pragma once

#include <ATen/ATen.h>

#include <cmath>

#include "ir/hir/evaluate.hpp"
#include "ir/hir/samples.hpp"
#include "quant/fidelity.hpp"

namespace itc::test {

/// Builds a float graph with seeded random weights.
struct Network {
  explicit Network(Shape input_shape) : x(graph.add_input("x", at::kFloat, std::move(input_shape))) {
    at::manual_seed(1);
  }

  hir::ValueId add(hir::Op op, std::vector<hir::ValueId> inputs, bool relu = false) {
    graph.layers.push_back({.id = "layer" + std::to_string(graph.layers.size())});
    const hir::ValueId output = graph.add(std::move(op), std::move(inputs), static_cast<int>(graph.layers.size()) - 1);
    if (relu) graph.nodes.back().clamp.low = 0;
    return output;
  }

  static hir::Weights weights(const Shape& shape) {
    const at::Tensor values = at::randn(shape);
    return {values * std::sqrt(2.0 / static_cast<double>(values[0].numel())), at::randn({shape[0]}) * 0.1};
  }

  hir::ValueId conv(hir::ValueId input, int64_t channels, int64_t kernel, int64_t groups = 1, bool relu = true) {
    const Shape pad(2, kernel / 2);
    return add(
        hir::Conv{
            weights({channels, graph[input].shape[1] / groups, kernel, kernel}), {{1, 1}, {1, 1}, pad, pad}, groups},
        {input}, relu);
  }

  hir::ValueId linear(hir::ValueId input, int64_t features, bool relu = true) {
    return add(hir::Linear{weights({features, graph[input].shape.back()})}, {input}, relu);
  }

  hir::Weights& weights_of(hir::ValueId output) {
    return *hir::weights_of(graph.nodes[*hir::Edges(graph).writer[output]].op)[0];
  }

  hir::Graph& finish(hir::ValueId output) {
    graph.outputs = {{output}};
    return graph;
  }

  /// Samples whose neighbouring elements are alike, as those of real signals are.
  [[nodiscard]] hir::Samples samples(int64_t count) const {
    Shape shape = graph[x].shape;
    shape.insert(shape.begin(), count);
    const at::Tensor noise = at::randn(shape);
    return hir::samples_of({noise + noise.roll(1, -1) + noise.roll(2, -1) + noise.mean(-1, true) * 3});
  }

  hir::Graph graph;
  hir::ValueId x;
};

/// A stem, a residual block, a depthwise and a pointwise layer, and a classifier.
inline Network small_cnn() {
  Network net({1, 3, 8, 8});
  const hir::ValueId stem = net.conv(net.x, 8, 3);
  const hir::ValueId block = net.add(hir::Binary{}, {net.conv(net.conv(stem, 8, 3), 8, 3, 1, false), stem}, true);
  const hir::ValueId features = net.conv(net.conv(block, 8, 3, 8), 12, 1);
  net.finish(net.linear(net.add(hir::Reshape{{1, 768}}, {features}), 10, false));
  return net;
}

inline double sqnr(const hir::Graph& exact, const hir::Graph& rounded, const hir::Samples& samples) {
  const hir::Tensors inputs = samples.read(0, samples.count);
  const at::Tensor expected = hir::run(exact, inputs)[0];
  const at::Tensor error = expected - hir::run(rounded, inputs, quant::rounding_hook(rounded))[0];
  return 20 * std::log10((expected.norm() / error.norm()).item<double>());
}

}  // namespace itc::test
