#include "ir/hir/evaluate.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/hir/evaluate_windows.hpp"
#include "ir/hir/products.hpp"

namespace itc::hir {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Shape with_samples(int64_t samples, Shape shape) {
  shape.insert(shape.begin(), samples);
  return shape;
}

Shape past_samples(Shape axes) {
  for (int64_t& axis : axes) ++axis;
  return axes;
}

/// Gives all operands one rank, so that broadcasting never meets the sample axis.
Tensors same_rank(Tensors tensors) {
  const int64_t rank = std::ranges::max(tensors, {}, &at::Tensor::dim).dim();
  for (at::Tensor& tensor : tensors) {
    while (tensor.dim() < rank) tensor = tensor.unsqueeze(1);
  }
  return tensors;
}

/// Repeats constants for each sample.
Tensors same_samples(Tensors tensors) {
  const int64_t samples = std::ranges::max(tensors, {}, [](const at::Tensor& t) { return t.size(0); }).size(0);
  for (at::Tensor& tensor : tensors) tensor = tensor.expand(with_samples(samples, tensor.sizes().slice(1).vec()));
  return tensors;
}

/// Computes on integers in float64, which holds them exactly.
template <class Compute>
at::Tensor in_own_type(const at::Tensor& x, const Compute& compute) {
  return x.is_floating_point() ? compute(x) : compute(x.to(at::kDouble)).round().to(x.scalar_type());
}

Tensors eval(const Conv& op, const Tensors& in) { return {convolve(op, in[0])}; }

Tensors eval(const Pool& op, const Tensors& in) { return {pool(op, in[0])}; }

Tensors eval(const Linear& op, const Tensors& in) { return {apply_weights(in[0], op.weights.values, op.weights.bias)}; }

Tensors eval(const MatMul& /*op*/, const Tensors& in) {
  const Tensors operands = same_rank(in);
  return {at::matmul(operands[0], operands[1])};
}

Tensors eval(const Affine& op, const Tensors& in) {
  Shape shape(in[0].dim(), 1);
  if (op.scale.numel() > 1) shape[op.axis + 1] = -1;
  return {in_own_type(in[0], [&](const at::Tensor& x) {
    return at::addcmul(op.shift.view(shape).to(x.dtype()), x, op.scale.view(shape).to(x.dtype()));
  })};
}

Tensors eval(const Unary& op, const Tensors& in) {
  return {in_own_type(in[0], [&](const at::Tensor& x) { return compute(op.formula, x); })};
}

Tensors eval(const Binary& op, const Tensors& in) {
  const Tensors operands = same_rank(in);
  return {compute(Step{.function = op.function}, operands[0], operands[1])};
}

Tensors eval(const Compare& op, const Tensors& in) {
  const Tensors operands = same_rank(in);
  const at::Tensor &a = operands[0], &b = operands[1];
  using enum Compare::Relation;
  return {op.relation == Equal ? a == b : op.relation == NotEqual ? a != b : op.relation == Less ? a < b : a <= b};
}

Tensors eval(const Where& /*op*/, const Tensors& in) {
  const Tensors operands = same_rank(in);
  return {at::where(operands[0], operands[1], operands[2])};
}

Tensors eval(const Cast& op, const Tensors& in) { return {in[0].to(op.type)}; }

Tensors eval(const Requantize& op, const Tensors& in) {
  return {op.trained ? fake_quantize(in[0], *op.trained) : in[0]};
}

Tensors eval(const Resample& op, const Tensors& in) {
  return {in_own_type(in[0], [&](const at::Tensor& x) {
    return at::linear(x.movedim(op.axis + 1, -1), op.matrix.to(x.dtype())).movedim(-1, op.axis + 1);
  })};
}

Tensors eval(const Reduce& op, const Tensors& in) {
  const Shape axes = past_samples(op.axes);
  switch (op.kind) {
    case Reduce::Kind::Sum: return {in[0].sum(axes, true)};
    case Reduce::Kind::Mean: return {in[0].mean(axes, true)};
    case Reduce::Kind::Max: return {in[0].amax(axes, true)};
    case Reduce::Kind::Min: return {in[0].amin(axes, true)};
    case Reduce::Kind::ArgMax: return {in[0].argmax(axes[0], true)};
    case Reduce::Kind::ArgMin: return {in[0].argmin(axes[0], true)};
  }
  return {};
}

Tensors eval(const Softmax& op, const Tensors& in) {
  if (in.size() == 1) return {at::_safe_softmax(in[0], op.axis + 1)};
  const Tensors operands = same_rank(in);
  return {at::_safe_softmax(at::where(operands[1], operands[0], -kInfinity), op.axis + 1)};
}

Tensors eval(const Normalize& op, const Tensors& in) {
  if (op.centered) return {at::layer_norm(in[0], op.gain.sizes(), op.gain, op.bias, op.epsilon)};
  return {at::rms_norm(in[0], op.gain.sizes(), op.gain, op.epsilon) + op.bias};
}

Tensors eval(const Gather& op, const Tensors& in) {
  const int64_t axis = op.axis + 1;
  const Shape shape = in[0].sizes().vec();
  const at::Tensor index = op.from_end ? at::where(in[1] < 0, in[1] + shape[axis], in[1]) : in[1];
  if (op.elementwise) {
    const Tensors operands = same_samples({in[0], index});
    return {operands[0].gather(axis, operands[1])};
  }
  Shape result(shape.begin(), shape.begin() + axis);
  result.insert(result.end(), index.sizes().begin() + 1, index.sizes().end());
  result.insert(result.end(), shape.begin() + axis + 1, shape.end());
  if (shape[0] == 0) return {at::empty(result, in[0].options())};
  if (index.size(0) == 1) return {in[0].index_select(axis, index.reshape({-1})).reshape(result)};
  Tensors samples;
  for (int64_t i = 0; i < index.size(0); ++i) {
    samples.push_back(in[0][shape[0] == 1 ? 0 : i].index_select(op.axis, index[i].reshape({-1})));
  }
  result[0] = index.size(0);
  return {at::stack(samples).reshape(result)};
}

Tensors eval(const Reshape& op, const Tensors& in) {
  TORCH_CHECK(element_count(op.shape) == element_count(in[0].sizes().slice(1)), "a reshape changes the size");
  return {in[0].reshape(with_samples(in[0].size(0), op.shape))};
}

Tensors eval(const Permute& op, const Tensors& in) { return {in[0].permute(with_samples(0, past_samples(op.order)))}; }

Tensors eval(const Expand& op, const Tensors& in) { return {in[0].expand(with_samples(in[0].size(0), op.shape))}; }

Tensors eval(const Slice& op, const Tensors& in) {
  return {in[0].slice(op.axis + 1, op.start, op.start + (op.count - 1) * op.step + 1, op.step)};
}

Tensors eval(const Concat& op, const Tensors& in) { return {at::cat(same_samples(in), op.axis + 1)}; }

Tensors eval(const Pad& op, const Tensors& in) { return {pad_last_axes(in[0], op.before, op.after, op.value)}; }

Tensors eval(const Compact& /*op*/, const Tensors& in) {
  const Tensors operands = same_samples(in);
  const auto [dropped, order] = operands[1].logical_not().to(at::kByte).sort(/*stable=*/true, 1, /*descending=*/false);
  const Tensors rows = {order, dropped.to(at::kBool)};
  const auto per_row = [&](at::Tensor tensor) {
    while (tensor.dim() < operands[0].dim()) tensor = tensor.unsqueeze(-1);
    return tensor.expand_as(operands[0]);
  };
  return {operands[0].gather(1, per_row(rows[0])).masked_fill(per_row(rows[1]), 0), operands[1].sum(1, true)};
}

Tensors eval(const Unique& /*op*/, const Tensors& in) {
  const auto [sorted, order] = in[0].sort(1);
  at::Tensor starts = sorted != sorted.roll(1, 1);
  starts.slice(1, 0, 1).fill_(true);
  const at::Tensor position = starts.cumsum(1) - 1;
  const at::Tensor zeros = at::zeros_like(position);
  const Tensors values = eval(Compact{}, {sorted, starts});
  return {values[0], zeros.scatter(1, order, position), zeros.scatter_add(1, position, zeros + 1), values[1]};
}

Tensors eval(const Recurrent& op, const Tensors& in) {
  const Tensors operands = same_samples(in);
  const bool is_lstm = op.cell == Recurrent::Cell::Lstm;
  const Tensors from_input = at::linear(operands[0], op.input.values, op.input.bias).unbind(1);
  at::Tensor h = operands[1];
  at::Tensor c = operands.back();
  Tensors sequence(from_input.size());
  for (size_t i = 0; i < sequence.size(); ++i) {
    const size_t step = op.reverse ? sequence.size() - 1 - i : i;
    const at::Tensor from_hidden = at::linear(h, op.hidden.values, op.hidden.bias);
    if (is_lstm) {
      const Tensors gates = (from_input[step] + from_hidden).chunk(4, -1);
      c = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
      h = gates[3].sigmoid() * c.tanh();
    } else {
      const Tensors p = from_input[step].chunk(3, -1);
      const Tensors q = from_hidden.chunk(3, -1);
      h = at::lerp((p[2] + (p[0] + q[0]).sigmoid() * q[2]).tanh(), h, (p[1] + q[1]).sigmoid());
    }
    sequence[step] = h;
  }
  return is_lstm ? Tensors{at::stack(sequence, 1), c} : Tensors{at::stack(sequence, 1)};
}

}  // namespace

Tensors evaluate(const Op& op, const Tensors& inputs) {
  return std::visit([&](const auto& alternative) { return eval(alternative, inputs); }, op);
}

Tensors evaluate(const Node& node, const Tensors& inputs) {
  Tensors results = evaluate(node.op, inputs);
  if (node.clamp != Clamp{}) {
    const Step clamp{.function = Function::Clamp, .p = node.clamp.low, .q = node.clamp.high};
    results[0] = in_own_type(results[0], [&](const at::Tensor& x) { return compute(clamp, x); });
  }
  return results;
}

Tensors run(const Graph& graph, const Tensors& inputs, const Hook& hook) {
  const Edges edges(graph);
  Tensors live(graph.values.size());
  const auto define = [&](ValueId id, const at::Tensor& tensor) { live[id] = hook ? hook(id, tensor) : tensor; };
  const auto read = [&](ValueId id) {
    if (!live[id].defined()) define(id, graph[id].constant.unsqueeze(0));
    return live[id];
  };
  for (size_t i = 0; i < inputs.size(); ++i) define(graph.inputs[i].value, inputs[i]);
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    const Node& node = graph.nodes[position];
    Tensors operands;
    std::ranges::transform(node.inputs, std::back_inserter(operands), read);
    const Tensors results = evaluate(node, operands);
    for (size_t i = 0; i < results.size(); ++i) define(node.outputs[i], results[i]);
    for (const ValueId id : node.inputs) {
      if (edges.readers[id].back() == position && !edges.is_output[id]) live[id].reset();
    }
  }
  Tensors outputs;
  for (const Output& output : graph.outputs) {
    outputs.push_back(read(output.value).expand(with_samples(inputs[0].size(0), graph[output.value].shape)));
  }
  return outputs;
}

at::Tensor fake_quantize(const at::Tensor& x, const Quantizer& quantizer) {
  const double low = static_cast<double>(quantizer.min) - quantizer.zero_point;
  const double high = static_cast<double>(quantizer.max) - quantizer.zero_point;
  if (!x.requires_grad()) return (x / quantizer.scale).round_().clamp_(low, high).mul_(quantizer.scale);
  // Gradients pass straight through the rounding.
  const at::Tensor clamped = x.clamp(low * quantizer.scale, high * quantizer.scale);
  return clamped + (fake_quantize(x.detach(), quantizer) - clamped.detach());
}

}  // namespace itc::hir
