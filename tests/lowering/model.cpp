#include "tests/lowering/model.hpp"

#include <ATen/ATen.h>

#include <cmath>
#include <limits>

#include "ir/hir/integers.hpp"
#include "ir/lir/elements.hpp"

namespace itc::test {
namespace {

Shape with_samples(Shape shape) {
  shape.insert(shape.begin(), Model::kSamples);
  return shape;
}

hir::Window square_window(size_t axes, int64_t stride, int64_t pad) {
  return {Shape(axes, stride), Shape(axes, 1), Shape(axes, pad), Shape(axes, pad)};
}

Quantizer quantizer_for(const at::Tensor& values, int bits, const Precision& precision) {
  if (!values.is_floating_point()) return values.dtype() == at::kBool ? Quantizer::booleans() : Quantizer::integers();
  const at::Tensor finite = values.nan_to_num(0, 0, 0);
  const double low = std::min(finite.min().item<double>(), 0.0);
  const double high = std::max(finite.max().item<double>(), 1e-20);
  Quantizer result{.min = -(1 << (bits - 1)), .max = (1 << (bits - 1)) - 1, .bits = bits};
  const double scale =
      precision.symmetric ? std::max(-low, high) / result.max : (high - low) / (result.max - result.min);
  result.scale = static_cast<float>(precision.power_of_two ? std::exp2(std::ceil(std::log2(scale))) : scale);
  if (!precision.symmetric) result.zero_point = result.min - static_cast<int32_t>(std::lround(low / result.scale));
  return result;
}

}  // namespace

hir::Weights random_weights(const Shape& shape) {
  return {at::randn(shape) / std::sqrt(element_count(shape) / shape[0]), at::randn({shape[0]}) / 4};
}

void put_on_grid(hir::Weights& weights, int bits, bool power_of_two) {
  const int32_t max = (1 << (bits - 1)) - 1;
  at::Tensor scales = (weights.values.flatten(1).abs().amax(1) / max).clamp_min(1e-12);
  if (power_of_two) scales = scales.log2().ceil().exp2();
  weights.grid = {{scales.data_ptr<float>(), scales.data_ptr<float>() + scales.numel()}, -max, max, bits};
  weights.values = hir::integer_weights(weights) * hir::along_rows(scales, weights.values);
}

Model::Model() {
  at::manual_seed(1);
  graph.layers.push_back({.id = "layer"});
}

ValueId Model::input(const at::Tensor& values) {
  samples.push_back(values);
  return graph.add_input("x", values.scalar_type(), values.sizes().slice(1).vec());
}

ValueId Model::normal(Shape shape) { return input(at::randn(with_samples(std::move(shape)))); }

ValueId Model::uniform(Shape shape, double low, double high) {
  return input(at::empty(with_samples(std::move(shape))).uniform_(low, high));
}

ValueId Model::integers(Shape shape, int64_t low, int64_t high) {
  return input(at::randint(low, high + 1, with_samples(std::move(shape)), at::kLong));
}

ValueId Model::booleans(Shape shape) { return input(at::rand(with_samples(std::move(shape))) < 0.6); }

ValueId Model::scalar(double value, at::ScalarType type) { return constant(at::full({}, value, type)); }

ValueId Model::conv(ValueId x, int64_t channels, int64_t kernel, int64_t pad, int64_t groups, int64_t stride) {
  Shape shape(graph[x].rank(), kernel);
  shape[0] = channels;
  shape[1] = graph[x].shape[1] / groups;
  return add(hir::Conv{random_weights(shape), square_window(shape.size() - 2, stride, pad), groups}, {x});
}

ValueId Model::linear(ValueId x, int64_t features) {
  return add(hir::Linear{random_weights({features, graph[x].shape.back()})}, {x});
}

ValueId Model::batch_norm(ValueId x, int64_t axis) {
  const int64_t count = graph[x].shape[axis];
  return add(hir::Affine{axis, (at::rand({count}) + 0.5) * at::randn({count}).sign(), at::randn({count})}, {x});
}

ValueId Model::pool(ValueId x, hir::Pool::Kind kind, int64_t kernel, int64_t stride, int64_t pad) {
  const Shape sizes(graph[x].rank() - 2, kernel);
  const double divisor = kind == hir::Pool::Kind::Max ? 1 : static_cast<double>(element_count(sizes));
  return add(hir::Pool{kind, sizes, square_window(sizes.size(), stride, pad), divisor}, {x});
}

ValueId Model::normalize(ValueId x, int64_t axes, bool centered) {
  const Shape sizes(graph[x].shape.end() - axes, graph[x].shape.end());
  return add(hir::Normalize{centered, 1e-5, at::randn(sizes), at::randn(sizes)}, {x});
}

ValueId Model::unary(Function function, ValueId x, double p, double q) {
  return add(hir::Unary{{{function, p, q}}}, {x});
}

ValueId Model::relu(ValueId x) { return unary(Function::Clamp, x, 0, std::numeric_limits<double>::infinity()); }

hir::Graph Model::quantized(const Precision& precision) const {
  hir::Graph result = graph;
  result.tidy();
  for (hir::Node& node : result.nodes) {
    for (hir::Weights* weights : hir::weights_of(node.op)) {
      put_on_grid(*weights, precision.weight_bits, precision.power_of_two);
    }
  }
  const hir::Edges edges(result);
  std::ignore = hir::run(result, samples, [&](ValueId id, const at::Tensor& values) {
    result[id].quantizer = quantizer_for(values, precision.bits[id % precision.bits.size()], precision);
    if (precision.views_share && edges.writer[id]) {
      const hir::Node& node = result.nodes[*edges.writer[id]];
      const bool moves = hir::only_moves_data(node.op) && node.as<hir::Pad>() == nullptr && id == node.outputs[0];
      if (moves) result[id].quantizer = result[node.inputs[0]].quantizer;
    }
    return values;
  });
  for (hir::Node& node : result.nodes) {
    if (auto* conv = node.as<hir::Conv>(); conv != nullptr && conv->pad_value.defined()) {
      conv->pad_value = hir::fake_quantize(conv->pad_value, *result[node.inputs[0]].quantizer);
    }
  }
  return result;
}

std::vector<lir::Bytes> Model::stored_sample(const lir::Program& program, int64_t index) const {
  std::vector<lir::Bytes> stored;
  for (size_t i = 0; i < samples.size(); ++i) {
    const lir::Tensor& tensor = program.tensors[program.inputs[i].tensor];
    at::Tensor values = samples[i][index];
    if (program.inputs[i].channels_last) values = values.permute({0, 2, 3, 1});
    values = values.is_floating_point() ? hir::quantize(values, tensor.quantizer) : values.to(at::kLong).contiguous();
    stored.push_back(lir::encode(std::span(values.data_ptr<int64_t>(), values.numel()), lir::element_size(tensor)));
  }
  return stored;
}

}  // namespace itc::test
