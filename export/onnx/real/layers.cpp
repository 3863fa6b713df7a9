#include "export/onnx/real/layers.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "export/onnx/idioms.hpp"
#include "ir/hir/evaluate.hpp"

namespace itc::onnx_export {
namespace {

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Id pad_images(const Site& site, Id x, const hir::Window& window, double value) {
  return site.builder.pad(x, joined({0, 0}, window.pad_before), joined({0, 0}, window.pad_after),
                          site.builder.scalar(value));
}

Id write_weights(const hir::Weights& weights, const Site& site) {
  return weights.grid ? site.values.dialect.weights(weights) : site.builder.constant(weights.values, "weight");
}

/// The inputs of a Conv or a Gemm.
std::vector<Id> with_parameters(Id x, const hir::Weights& weights, const Site& site) {
  const Quantizer* input = site.values.quantizer(site.node.inputs[0]);
  if (!weights.grid || !input) return {x, write_weights(weights, site), site.builder.constant(weights.bias, "bias")};
  Dialect& dialect = site.values.dialect;
  const auto* conv = site.node.as<hir::Conv>();
  const bool is_depthwise = conv != nullptr && weights.values.size(0) == conv->groups && weights.values.size(1) == 1;
  const Factors factors =
      is_depthwise ? Factors{x, dialect.weights(weights)} : dialect.dense_factors(x, *input, weights);
  return {factors.x, factors.weights, dialect.bias(weights, input->scale)};
}

/// What the padding reads as, [channels][1]...; undefined where ONNX's zeros will do.
at::Tensor border_of(const hir::Conv& op, const Site& site) {
  const Shape pads = joined(op.window.pad_before, op.window.pad_after);
  if (!op.pad_value.defined() || std::ranges::max(pads) == 0) return {};
  const Quantizer* input = site.values.quantizer(site.node.inputs[0]);
  const at::Tensor border = input ? hir::fake_quantize(op.pad_value, *input) : op.pad_value;
  return border.any().item<bool>() ? hir::along_rows(border, op.weights.values[0]) : at::Tensor();
}

/// ONNX orders an LSTM's gates i, o, f, g and a GRU's z, r, n.
hir::Weights in_onnx_gate_order(hir::Weights weights, hir::Recurrent::Cell cell) {
  const Shape order = cell == hir::Recurrent::Cell::Lstm ? Shape{0, 3, 1, 2} : Shape{1, 0, 2};
  const auto reordered = [&](const at::Tensor& rows) {
    return rows.unflatten(0, {std::ssize(order), -1}).index_select(0, at::tensor(order)).flatten(0, 1);
  };
  if (weights.grid && weights.grid->scales.size() > 1) {
    const at::Tensor scales = reordered(hir::channel_scales(weights));
    std::copy_n(scales.const_data_ptr<float>(), scales.numel(), weights.grid->scales.begin());
  }
  weights.values = reordered(weights.values);
  weights.bias = reordered(weights.bias);
  return weights;
}

/// Sums over only the band of the matrix that is not zero.
Id banded_product(const hir::Resample& op, Id x, at::ScalarType type, const Site& site) {
  const int64_t length = op.matrix.size(1);
  const at::Tensor used = op.matrix.ne(0).to(at::kByte);
  const at::Tensor starts = used.argmax(1);
  const at::Tensor spans = (length - used.flip(1).argmax(1) - starts) * used.amax(1);
  const int64_t taps = std::max<int64_t>(1, spans.max().item<int64_t>());
  const at::Tensor first = starts.clamp_max(length - taps);
  Shape shape(site.input(0).rank() - op.axis + 1, 1);
  shape[0] = op.matrix.size(0);
  shape[1] = taps;
  const at::Tensor weights = op.matrix.gather(1, first.unsqueeze(1) + at::arange(taps)).reshape(shape).to(type);
  Builder& builder = site.builder;
  const Id terms = builder.add("Mul", {gather_windows(builder, x, op.axis, first, taps), builder.constant(weights)});
  return builder.add("ReduceSum", {terms}, {{"axes", Shape{op.axis + 1}}, {"keepdims", 0}});
}

}  // namespace

void write(const hir::Conv& op, const Site& site) {
  Builder& builder = site.builder;
  Id x = site.read(0);
  Shape pads = joined(op.window.pad_before, op.window.pad_after);
  if (const at::Tensor border = border_of(op, site); border.defined()) {
    const auto first = border.flatten()[0].item<float>();
    if (border.eq(first).all().item<bool>()) {
      x = pad_images(site, x, op.window, first);
    } else {
      // Pad takes one value, so each channel is moved to where its own is zero, and back.
      const Id shift = builder.constant(border, "pad_value");
      x = builder.add("Add", {pad_images(site, builder.add("Sub", {x, shift}), op.window, 0), shift});
    }
    x = site.values.round_as(site.node.inputs[0], x);
    std::ranges::fill(pads, 0);
  }
  site.finish(builder.add("Conv", with_parameters(x, op.weights, site),
                          {{"kernel_shape", op.weights.values.sizes().slice(2).vec()},
                           {"strides", op.window.stride},
                           {"dilations", op.window.dilation},
                           {"pads", pads},
                           {"group", op.groups}}));
}

// Unlike MatMul, Gemm adds its bias before rounding and takes the weights in PyTorch's order, but only matrices.
void write(const hir::Linear& op, const Site& site) {
  Builder& builder = site.builder;
  const bool is_matrix = site.input(0).rank() == 2;
  Id x = site.read(0);
  if (!is_matrix) x = site.values.carry_as(site.node.inputs[0], builder.reshape(x, {-1, op.weights.values.size(1)}));
  site.finish(builder.add("Gemm", with_parameters(x, op.weights, site), {{"transB", 1}}));
  if (is_matrix) return;
  const hir::ValueId result = site.node.outputs[0];
  const Id y = builder.reshape(site.values.read(result), site.values.target_shape(result));
  site.values.define(result, site.values.carry_as(result, y));
}

void write(const hir::Recurrent& op, const Site& site) {
  Builder& builder = site.builder;
  const bool is_lstm = op.cell == hir::Recurrent::Cell::Lstm;
  const auto one_direction = [&](Id x) { return builder.add("Unsqueeze", {x, builder.list({0})}); };
  const auto per_sample = [&](size_t position) {
    std::optional<BatchAxis> at = site.batch_axis();
    if (at && position > 0) at->axis = 0;
    return site.values.read_per_sample(site.node.inputs[position], at);
  };
  const hir::Weights input = in_onnx_gate_order(op.input, op.cell);
  const hir::Weights hidden = in_onnx_gate_order(op.hidden, op.cell);
  std::vector<Id> operands{per_sample(0),
                           one_direction(write_weights(input, site)),
                           one_direction(write_weights(hidden, site)),
                           builder.constant(at::cat({input.bias, hidden.bias}).unsqueeze(0), "bias"),
                           kOmitted,
                           one_direction(per_sample(1))};
  std::vector<Attribute> attributes{{"hidden_size", hidden.values.size(1)},
                                    {"direction", op.reverse ? "reverse" : "forward"}};
  if (is_lstm) {
    operands.push_back(one_direction(per_sample(2)));
  } else {
    attributes.push_back({"linear_before_reset", 1});
  }
  const std::vector<Id> results =
      builder.add_with_outputs(is_lstm ? 3 : 1, is_lstm ? "LSTM" : "GRU", operands, attributes);
  site.finish(builder.add("Squeeze", {results[0], builder.list({1})}));
  if (is_lstm) site.finish(builder.add("Squeeze", {results[2], builder.list({0})}), 1);
}

void write(const hir::Pool& op, const Site& site) {
  Builder& builder = site.builder;
  const bool is_max = op.kind == hir::Pool::Kind::Max;
  Id x = site.read(0);
  Shape pads = joined(op.window.pad_before, op.window.pad_after);
  const bool is_global = std::ranges::max(pads) == 0 && at::IntArrayRef(site.input(0).shape).slice(2) == op.kernel;
  for (size_t side = 0; side < pads.size(); ++side) {
    if (pads[side] < op.kernel[side % op.kernel.size()]) continue;
    // ONNX Runtime refuses padding as wide as the kernel.
    x = site.values.round_as(site.node.inputs[0],
                             pad_images(site, x, op.window, is_max ? std::numeric_limits<float>::lowest() : 0));
    std::ranges::fill(pads, 0);
  }
  std::vector<Attribute> attributes{{"kernel_shape", op.kernel}, {"strides", op.window.stride}, {"pads", pads}};
  if (is_max) {
    attributes.push_back({"dilations", op.window.dilation});
    return site.finish_moved(builder.add("MaxPool", {x}, attributes));
  }
  attributes.push_back({"count_include_pad", 1});
  const Id mean = is_global ? builder.add("GlobalAveragePool", {x}) : builder.add("AveragePool", {x}, attributes);
  const double factor = static_cast<double>(element_count(op.kernel)) / op.divisor;
  site.finish(factor == 1 ? mean : builder.add("Mul", {mean, builder.scalar(factor)}));
}

void write(const hir::Resample& op, const Site& site) {
  Builder& builder = site.builder;
  const Id x = site.read(0);
  if (op.matrix.size(0) == op.matrix.size(1) && op.matrix.equal(at::ones_like(op.matrix).tril())) {
    return site.finish(builder.add("CumSum", {x, builder.scalar(static_cast<double>(op.axis), at::kLong)}));
  }
  if (site.output().type == at::kFloat) return site.finish(banded_product(op, x, at::kFloat, site));
  const Id sum = banded_product(op, builder.cast(x, at::kDouble), at::kDouble, site);
  site.finish(builder.cast(builder.add("Round", {sum}), site.output().type));
}

}  // namespace itc::onnx_export
