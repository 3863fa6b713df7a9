#pragma once

// The order of each record's fields in an .itc file. A change here needs a new version in saved_model.cpp.

#include <concepts>
#include <type_traits>

#include "ir/lir/saved_model.hpp"

// The structured binding stops the build when a record gains or loses a member.
#define ITC_RECORD(Record, ...)                                  \
  template <class T>                                             \
    requires std::same_as<std::remove_const_t<T>, Record>        \
  void for_fields(T& record, auto& visit) {                      \
    auto& [__VA_ARGS__] = record;                                \
    [&](auto&... fields) { (visit(fields), ...); }(__VA_ARGS__); \
  }

namespace itc::lir {

ITC_RECORD(SavedModel, name, target, program, samples, images, column_names)
ITC_RECORD(ImageOptions, resize, crop, interpolation, white, mean, deviation)
ITC_RECORD(Program, tensors, nodes, inputs, outputs, accumulator_bits)
ITC_RECORD(Tensor, name, shape, quantizer, data)
ITC_RECORD(Quantizer, scale, zero_point, min, max, bits)
ITC_RECORD(Node, layer, op, inputs, outputs)
ITC_RECORD(Port, name, tensor, meaning, shape, channels_last, length)
ITC_RECORD(View, offset, strides)
ITC_RECORD(Window, input, output, kernel, stride, dilation, pad_before)
ITC_RECORD(Axis, outer, length, inner)

ITC_RECORD(Conv, batch, rows, columns, in_channels, out_channels, groups, pad_value, bias, multiplier, shift, wide)
ITC_RECORD(MatMul, batch, rows, depth, columns, a, b, multiplier, shift, wide)
ITC_RECORD(Add, shape, a, b, multiplier_a, multiplier_b, offset, shift)
ITC_RECORD(Multiply, shape, a, b, multiplier, shift)
ITC_RECORD(Divide, shape, a, b, multiplier, shift)
ITC_RECORD(Rescale, axis, multiplier, offset, shift)
ITC_RECORD(Table, first, last, step_bits)
ITC_RECORD(Pool, kind, batch, rows, columns, channels, multiplier, shift)
ITC_RECORD(Resample, axis, taps, first, weights, multiplier, shift)
ITC_RECORD(Reduce, kind, axis, multiplier, shift)
ITC_RECORD(Softmax, shape, mask, exp_bits, numerator, shift)
ITC_RECORD(Normalize, rows, length, centered, epsilon, multiplier, offset, shift)
ITC_RECORD(Gather, axis, count, index, from_end)
ITC_RECORD(Copy, shape, x)
ITC_RECORD(Concat, outer)
ITC_RECORD(Pad, shape, before, after, value)
ITC_RECORD(Compare, relation, shape, a, b, multiplier_a, multiplier_b, offset)
ITC_RECORD(Select, shape, condition, a, b)
ITC_RECORD(Compact, rows, width)
ITC_RECORD(Recurrent, cell, steps, batch, hidden, reverse, bias, multiplier, shift, hidden_bits, cell_bits, gate_bits)

template <class T>
  requires std::is_empty_v<T>
void for_fields(T&, auto&) {}

}  // namespace itc::lir

#undef ITC_RECORD
