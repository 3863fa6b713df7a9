// Operators that move elements without arithmetic. Views emit nothing.

#include <ATen/ATen.h>

#include <algorithm>

#include "lowering/lower/geometry.hpp"
#include "lowering/lower/operators.hpp"

namespace itc::lowering {
namespace {

/// For a result that holds x's integers and its zero point.
Quantizer with_zero(Quantizer quantizer) {
  quantizer.min = std::min(quantizer.min, quantizer.zero_point);
  quantizer.max = std::max(quantizer.max, quantizer.zero_point);
  return quantizer;
}

Quantizer counts_up_to(int64_t count) { return within(Quantizer::integers(), 0, static_cast<double>(count)); }

Operand gather_elements(Builder& builder, const hir::Gather& op, const Operand& x, const Operand& index) {
  const AlongAxes along = along_axes(builder, x, {op.axis});
  const Shape shape = index.layout.shape();
  const int64_t count = shape[op.axis];
  const lir::Gather gather{along.axis, count, {0, {count * along.axis.inner, along.axis.inner, 1}}, op.from_end};
  return builder.emit(gather, {along.x.tensor, builder.arranged(index, along.order).tensor}, builder.quantizer(x),
                      dense_layout(shape, along.order));
}

Operand gather_slices(Builder& builder, const hir::Gather& op, const Operand& x, Operand index) {
  const AlongAxes along = along_axes(builder, x, {op.axis});
  if (index.layout.walk().size() > 1) index = builder.arranged(index);
  const Runs walk = index.layout.walk();
  const Run run = walk.empty() ? Run{} : walk[0];
  // The indices' axes take the place of the gathered one, in the model and in memory.
  Shape order;
  for (const int64_t axis : along.order) {
    if (axis != op.axis) order.push_back(axis < op.axis ? axis : axis + index.layout.rank() - 1);
    for (int64_t i = 0; axis == op.axis && i < index.layout.rank(); ++i) order.push_back(axis + i);
  }
  return builder.emit(lir::Gather{along.axis, run.size, {index.layout.offset, {0, run.stride, 0}}, op.from_end},
                      {along.x.tensor, index.tensor}, builder.quantizer(x),
                      dense_layout(builder.output_value().shape, order));
}

/// Indices that repeat each position equally often, as nearest-neighbour upsampling does, make a view.
std::optional<Layout> as_repeats(Layout x, int64_t axis, const at::Tensor& indices) {
  const int64_t size = x.shape()[axis];
  if (!indices.defined() || indices.dim() != 1 || indices.numel() <= size) return std::nullopt;
  const int64_t times = indices.numel() / size;
  if (!indices.equal(at::arange(size).repeat_interleave(times))) return std::nullopt;
  append(x.axes[axis], {times, 0});
  return x;
}

/// The order of memory that leaves the fewest elements to copy.
Shape cheapest_order(const Builder& builder, const std::vector<Operand>& parts) {
  constexpr size_t kMostCandidates = 8;
  std::vector<Shape> candidates;
  for (const Operand& part : parts) {
    Shape order = part.layout.stored_order();
    if (builder.is_constant(part) || std::ranges::count(candidates, order) > 0) continue;
    if (candidates.size() < kMostCandidates) candidates.push_back(std::move(order));
  }
  candidates.push_back(model_order(parts[0].layout.rank()));
  return std::ranges::min(candidates, {}, [&](const Shape& order) {
    int64_t copied = 0;
    for (const Operand& part : parts) {
      if (!builder.is_constant(part) && !builder.is_arranged(part, order)) copied += element_count(part.layout.shape());
    }
    return copied;
  });
}

/// Joins the integers of parts that have the type of y.
Operand emit_concat(Builder& builder, const std::vector<Operand>& parts, int64_t axis, const Shape& order,
                    Quantizer y) {
  const Shape& shape = builder.output_value().shape;
  std::vector<lir::TensorId> inputs;
  double low = 0;
  double high = 0;
  for (const Operand& part : parts) {
    inputs.push_back(part.tensor);
    low = std::min<double>(low, builder.quantizer(part).min);
    high = std::max<double>(high, builder.quantizer(part).max);
  }
  const int64_t outer = element_count(permuted(shape, Shape(order.begin(), std::ranges::find(order, axis))));
  return builder.emit(lir::Concat{outer}, std::move(inputs), within(y, low, high), dense_layout(shape, order));
}

/// A scale per channel after the Concat, as in DenseNet, takes each part as it is: that saves a pass and a rounding.
bool lower_with_affine(Builder& builder, const std::vector<Operand>& parts, int64_t axis, const Shape& order) {
  const hir::Node* reader = builder.only_reader();
  const auto* affine = reader != nullptr ? reader->as<hir::Affine>() : nullptr;
  Quantizer all = builder.target();
  const auto has_same_width = [&](const Operand& part) { return builder.quantizer(part).bits == all.bits; };
  if (affine == nullptr || affine->axis != axis || affine->scale.numel() == 1 || all.bits > 16 ||
      !std::ranges::all_of(parts, has_same_width)) {
    return false;
  }
  std::vector<Quantizer> quantizers;
  for (const Operand& part : parts) {
    quantizers.insert(quantizers.end(), part.layout.shape()[axis], builder.quantizer(part));
    all.min = std::min(all.min, quantizers.back().min);
    all.max = std::max(all.max, quantizers.back().max);
  }
  const Operand joined = emit_concat(builder, parts, axis, order, all);
  builder.begin(*reader);
  lower_op(builder, *affine, joined, quantizers);
  return true;
}

}  // namespace

void lower_op(Builder& builder, const hir::Gather& op) {
  Operand x = builder.input(0);
  if (const auto view =
          op.elementwise ? std::nullopt : as_repeats(x.layout, op.axis, builder.input_value(1).constant)) {
    return builder.define({x.tensor, *view});
  }
  if (builder.is_constant(x)) x = builder.converted(x, builder.target());
  const Operand index = builder.converted(builder.input(1), Quantizer::integers());
  builder.define(op.elementwise ? gather_elements(builder, op, x, index) : gather_slices(builder, op, x, index));
}

void lower_op(Builder& builder, const hir::Reshape& /*op*/) {
  const Shape& shape = builder.output_value().shape;
  const Operand x = builder.input(0);
  const std::optional<Layout> layout = reshaped(x.layout, shape);
  builder.define(layout ? Operand{x.tensor, *layout} : Operand{builder.arranged(x).tensor, dense_layout(shape)});
}

void lower_op(Builder& builder, const hir::Permute& op) {
  const Operand x = builder.input(0);
  builder.define({x.tensor, permuted(x.layout, op.order)});
}

void lower_op(Builder& builder, const hir::Expand& /*op*/) {
  const Operand x = builder.input(0);
  builder.define({x.tensor, broadcast(x.layout, builder.output_value().shape)});
}

void lower_op(Builder& builder, const hir::Slice& op) {
  const auto slice = [&](const Operand& x) { return sliced(x.layout, op.axis, op.start, op.count, op.step); };
  Operand x = builder.input(0);
  if (!slice(x)) x = builder.arranged(x, x.layout.stored_order());
  builder.define({x.tensor, *slice(x)});
}

void lower_op(Builder& builder, const hir::Concat& op) {
  const Quantizer y = builder.target();
  std::vector<Operand> parts;
  for (size_t i = 0; i < builder.input_count(); ++i) {
    if (element_count(builder.input_value(i).shape) > 0) parts.push_back(builder.input(i));
  }
  if (std::ranges::count(parts, parts[0].tensor, &Operand::tensor) == std::ssize(parts)) {
    std::vector<Layout> layouts;
    std::ranges::transform(parts, std::back_inserter(layouts), &Operand::layout);
    if (const std::optional<Layout> view = joined(layouts, op.axis)) return builder.define({parts[0].tensor, *view});
  }
  const Shape order = cheapest_order(builder, parts);
  for (Operand& part : parts) {
    // What repeats is converted once, before it is spread.
    if (part.layout.broadcasts()) part = builder.converted(part, y);
    part = builder.arranged(part, order);
  }
  if (lower_with_affine(builder, parts, op.axis, order)) return;
  for (Operand& part : parts) part = builder.converted(part, y);
  builder.define(emit_concat(builder, parts, op.axis, order, y));
}

void lower_op(Builder& builder, const hir::Pad& op) {
  const Quantizer y = builder.target();
  const Shape order = builder.input(0).layout.stored_order();
  const Operand x = builder.converted(builder.arranged(builder.input(0), order), y);
  const lir::Pad pad{permuted(x.layout.shape(), order), permuted(op.before, order), permuted(op.after, order),
                     y.quantize(static_cast<float>(op.value))};
  builder.define(builder.emit(pad, {x.tensor}, y, dense_layout(builder.output_value().shape, order)));
}

void lower_op(Builder& builder, const hir::Compact& /*op*/) {
  const Operand x = builder.arranged(builder.input(0));
  const Operand mask = builder.arranged(builder.input(1));
  const Shape shape = x.layout.shape();
  const Operand rows = builder.emit(lir::Compact{shape[0], element_count(shape) / shape[0]}, {x.tensor, mask.tensor},
                                    with_zero(builder.quantizer(x)), x.layout);
  const Operand count = builder.emit_output(counts_up_to(shape[0]), dense_layout({1}));
  builder.define(rows);
  builder.define(count, 1);
}

void lower_op(Builder& builder, const hir::Unique& /*op*/) {
  const Operand x = builder.arranged(builder.input(0));
  const Quantizer counts = counts_up_to(x.layout.shape()[0]);
  const std::vector<Operand> results{builder.emit(lir::Unique{}, {x.tensor}, with_zero(builder.quantizer(x)), x.layout),
                                     builder.emit_output(counts, x.layout), builder.emit_output(counts, x.layout),
                                     builder.emit_output(counts, dense_layout({1}))};
  for (size_t i = 0; i < results.size(); ++i) builder.define(results[i], i);
}

}  // namespace itc::lowering
