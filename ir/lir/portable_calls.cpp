#include <cstring>

#include "ir/lir/call_builder.hpp"
#include "kernels/portable/add.h"
#include "kernels/portable/compact.h"
#include "kernels/portable/compare.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/depthwise.h"
#include "kernels/portable/divide.h"
#include "kernels/portable/extreme.h"
#include "kernels/portable/fill.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/matvec.h"
#include "kernels/portable/multiply.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/recurrent.h"
#include "kernels/portable/resample.h"
#include "kernels/portable/rescale.h"
#include "kernels/portable/select.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/sum.h"
#include "kernels/portable/table.h"
#include "kernels/portable/unique.h"

#define ITC_PORTABLE(name) #name, "kernels/portable/" #name ".h", itc_##name

namespace itc::lir {
namespace {

using Calls = std::vector<KernelCall>;
constexpr KernelCall::Scratch kScratch;

/// What itc_list_rows takes from the scratch, on a machine with pointers of any size.
int64_t row_list_bytes(const Window& rows) { return 8 * rows.kernel; }

KernelCall::Array taps_first(const Tensor& w, int64_t channels) {
  const int size = element_size(w);
  const int64_t taps = w.count() / channels;
  Bytes data(w.data.size());
  for (int64_t i = 0; i < w.count(); ++i) {
    std::memcpy(&data[(i % taps * channels + i / taps) * size], &w.data[i * size], size);
  }
  return {"weights", size, std::move(data)};
}

KernelCall bind(const Conv& op, const Operands& t) {
  const auto pad = make_array("pad", op.pad_value, element_size(t.x()));
  const auto bias = make_wide_array("bias", bias_for_zero_point(op, t.x(), t.x(1), 0));
  const auto multiplier = make_array("multiplier", op.multiplier, 4);
  const auto set_shared = [&](auto& call) {
    ITC_SET(call, batch, op.batch);
    ITC_SET(call, rows, op.rows);
    ITC_SET(call, columns, op.columns);
    ITC_SET(call, x_size, element_size(t.x()));
    ITC_SET(call, w_size, element_size(t.x(1)));
    ITC_SET(call, shift, op.shift);
    ITC_SET(call, y, t.y());
  };
  if (op.groups > 1 && op.groups == op.in_channels && op.groups == op.out_channels && !op.wide) {
    CallBuilder<itc_depthwise_params> call;
    set_shared(call);
    ITC_SET(call, channels, op.groups);
    return call.finish(ITC_PORTABLE(depthwise), row_list_bytes(op.rows) + 4 * op.groups, t.in(),
                       taps_first(t.x(1), op.groups), pad, bias, multiplier, t.out(), kScratch);
  }
  CallBuilder<itc_conv_params> call;
  set_shared(call);
  ITC_SET(call, groups, op.groups);
  ITC_SET(call, group_inputs, op.in_channels / op.groups);
  ITC_SET(call, group_outputs, op.out_channels / op.groups);
  ITC_SET(call, bias_size, bias.element_size);
  return call.finish(ITC_PORTABLE(conv), row_list_bytes(op.rows) + 2 * t.x(1).count() / op.out_channels, t.in(),
                     t.in(1), pad, bias, multiplier, t.out(), kScratch);
}

/// Starts a call of a kernel that walks over the views `a` and `b`.
template <class Params>
CallBuilder<Params> binary(const Walk& walk, const Operands& t) {
  CallBuilder<Params> call;
  ITC_SET(call, walk, walk.shape);
  ITC_SET(call, a, t.x(0), walk.views[0]);
  ITC_SET(call, b, t.x(1), walk.views[1]);
  ITC_SET(call, y, t.y());
  return call;
}

KernelCall bind(const MatMul& op, const Operands& t) {
  Shape shape = op.batch;
  shape.insert(shape.end(), {op.rows, op.columns == 1 ? op.depth : op.columns});
  const Walk walk(shape, {op.a, op.b}, 2);
  if (op.columns == 1) {
    auto call = binary<itc_matvec_params>(walk, t);
    ITC_SET(call, multiplier, op.multiplier);
    ITC_SET(call, shift, op.shift);
    return call.finish(ITC_PORTABLE(matvec), 0, walk.axes(), t.in(0), t.in(1), t.out());
  }
  auto call = binary<itc_matmul_params>(walk, t);
  ITC_SET(call, depth, op.depth);
  ITC_SET(call, multiplier, op.multiplier);
  ITC_SET(call, shift, op.shift);
  return call.finish(ITC_PORTABLE(matmul), 8 * op.rows + 2 * op.depth, walk.axes(), t.in(0), t.in(1), t.out(),
                     kScratch);
}

KernelCall bind(const Add& op, const Operands& t) {
  const Walk walk(op.shape, {op.a, op.b});
  auto call = binary<itc_add_params>(walk, t);
  ITC_SET(call, multiplier_a, op.multiplier_a);
  ITC_SET(call, multiplier_b, op.multiplier_b);
  ITC_SET(call, offset, op.offset);
  ITC_SET(call, shift, op.shift);
  return call.finish(ITC_PORTABLE(add), 0, walk.axes(), t.in(0), t.in(1), t.out());
}

KernelCall bind(const Multiply& op, const Operands& t) {
  const Walk walk(op.shape, {op.a, op.b});
  auto call = binary<itc_multiply_params>(walk, t);
  ITC_SET(call, multiplier, op.multiplier);
  ITC_SET(call, shift, op.shift);
  return call.finish(ITC_PORTABLE(multiply), 0, walk.axes(), t.in(0), t.in(1), t.out());
}

KernelCall bind(const Divide& op, const Operands& t) {
  const Walk walk(op.shape, {op.a, op.b});
  auto call = binary<itc_divide_params>(walk, t);
  ITC_SET(call, multiplier, op.multiplier);
  ITC_SET(call, shift, op.shift);
  return call.finish(ITC_PORTABLE(divide), 0, walk.axes(), t.in(0), t.in(1), t.out());
}

KernelCall bind(const Compare& op, const Operands& t) {
  using enum Compare::Relation;
  const Walk walk(op.shape, {op.a, op.b});
  auto call = binary<itc_compare_params>(walk, t);
  ITC_SET(call, multiplier_a, op.multiplier_a);
  ITC_SET(call, multiplier_b, op.multiplier_b);
  ITC_SET(call, offset, op.offset);
  ITC_SET(call, if_negative, op.relation != Equal);
  ITC_SET(call, if_zero, op.relation == Equal || op.relation == LessOrEqual);
  ITC_SET(call, if_positive, op.relation == NotEqual);
  return call.finish(ITC_PORTABLE(compare), 0, walk.axes(), t.in(0), t.in(1), t.out());
}

KernelCall bind(const Select& op, const Operands& t) {
  const Walk walk(op.shape, {op.condition, op.a, op.b});
  CallBuilder<itc_select_params> call;
  ITC_SET(call, walk, walk.shape);
  ITC_SET(call, condition, t.x(0), walk.views[0]);
  ITC_SET(call, a, t.x(1), walk.views[1]);
  ITC_SET(call, b, t.x(2), walk.views[2]);
  return call.finish(ITC_PORTABLE(select), 0, walk.axes(), t.in(0), t.in(1), t.in(2), t.out());
}

KernelCall bind(const Rescale& op, const Operands& t) {
  const auto offset = make_wide_array("offset", op.offset);
  CallBuilder<itc_rescale_params> call;
  ITC_SET(call, axis, op.axis.length == 1 ? Axis{1, 1, t.y().count()} : op.axis);
  ITC_SET(call, x_size, element_size(t.x()));
  ITC_SET(call, offset_size, offset.element_size);
  ITC_SET(call, shift, op.shift);
  ITC_SET(call, y, t.y());
  return call.finish(ITC_PORTABLE(rescale), 0, t.in(), make_array("multiplier", op.multiplier, 4), offset, t.out());
}

KernelCall bind(const Table& op, const Operands& t) {
  CallBuilder<itc_table_params> call;
  ITC_SET(call, count, t.y().count());
  ITC_SET(call, x_size, element_size(t.x()));
  ITC_SET(call, y_size, element_size(t.y()));
  ITC_SET(call, first, op.first);
  ITC_SET(call, last, op.last);
  ITC_SET(call, step_bits, op.step_bits);
  return call.finish(ITC_PORTABLE(table), 0, t.in(0), t.in(1), t.out());
}

/// Starts a call of a kernel that requantizes a sum over its one input.
template <class Params>
CallBuilder<Params> summing(const auto& op, const Operands& t) {
  CallBuilder<Params> call;
  ITC_SET(call, multiplier, op.multiplier);
  ITC_SET(call, shift, op.shift);
  ITC_SET(call, x, t.x());
  ITC_SET(call, y, t.y());
  return call;
}

KernelCall bind(const Pool& op, const Operands& t) {
  auto call = summing<itc_pool_params>(op, t);
  ITC_SET(call, is_max, op.kind == Pool::Kind::Max);
  ITC_SET(call, batch, op.batch);
  ITC_SET(call, rows, op.rows);
  ITC_SET(call, columns, op.columns);
  ITC_SET(call, channels, op.channels);
  return call.finish(ITC_PORTABLE(pool), row_list_bytes(op.rows), t.in(), t.out(), kScratch);
}

KernelCall bind(const Resample& op, const Operands& t) {
  auto call = summing<itc_resample_params>(op, t);
  ITC_SET(call, axis, op.axis);
  ITC_SET(call, outputs, op.first.size());
  ITC_SET(call, taps, op.taps);
  return call.finish(ITC_PORTABLE(resample), 0, t.in(), make_array("first", op.first, 4),
                     make_array("weights", op.weights, 2), t.out());
}

KernelCall bind(const Reduce& op, const Operands& t) {
  using enum Reduce::Kind;
  if (op.kind == Sum) {
    auto call = summing<itc_sum_params>(op, t);
    ITC_SET(call, axis, op.axis);
    return call.finish(ITC_PORTABLE(sum), 0, t.in(), t.out());
  }
  CallBuilder<itc_extreme_params> call;
  ITC_SET(call, axis, op.axis);
  ITC_SET(call, is_max, op.kind == Max || op.kind == ArgMax);
  ITC_SET(call, wants_position, op.kind == ArgMax || op.kind == ArgMin);
  ITC_SET(call, x_size, element_size(t.x()));
  ITC_SET(call, y, t.y());
  return call.finish(ITC_PORTABLE(extreme), 0, t.in(), t.out());
}

KernelCall bind(const Softmax& op, const Operands& t) {
  const bool masked = t.input_count() == 4;
  const Walk walk(op.shape, {masked ? op.mask : View{0, Shape(op.shape.size())}}, 1);
  CallBuilder<itc_softmax_params> call;
  ITC_SET(call, walk, walk.shape);
  if (masked) ITC_SET(call, mask, t.x(3), walk.views[0]);
  ITC_SET(call, x_size, element_size(t.x()));
  ITC_SET(call, exp_bits, op.exp_bits);
  ITC_SET(call, shift, op.shift);
  ITC_SET(call, numerator, op.numerator);
  ITC_SET(call, y, t.y());
  const KernelCall::Argument high = t.x().type() == Type::Int8 ? KernelCall::Null{} : t.in(2);
  return call.finish(ITC_PORTABLE(softmax), 0, walk.axes(), t.in(0), t.in(1), high, t.in(3), t.out());
}

KernelCall bind(const Normalize& op, const Operands& t) {
  const auto offset = make_wide_array("offset", op.offset);
  CallBuilder<itc_normalize_params> call;
  ITC_SET(call, rows, op.rows);
  ITC_SET(call, length, op.length);
  ITC_SET(call, centered, op.centered);
  ITC_SET(call, multiplier_step, op.multiplier.size() > 1);
  ITC_SET(call, offset_step, op.offset.size() > 1);
  ITC_SET(call, offset_size, offset.element_size);
  ITC_SET(call, shift, op.shift);
  ITC_SET(call, epsilon, op.epsilon);
  ITC_SET(call, x, t.x());
  ITC_SET(call, y, t.y());
  return call.finish(ITC_PORTABLE(normalize), 0, t.in(), make_array("multiplier", op.multiplier, 4), offset, t.out());
}

KernelCall bind(const Gather& op, const Operands& t) {
  CallBuilder<itc_gather_params> call;
  ITC_SET(call, axis, op.axis);
  ITC_SET(call, count, op.count);
  ITC_SET(call, size, element_size(t.x()));
  ITC_SET(call, from_end, op.from_end);
  ITC_SET(call, index_offset, op.index.offset);
  ITC_SET(call, outer_stride, op.index.strides[0]);
  ITC_SET(call, count_stride, op.index.strides[1]);
  ITC_SET(call, inner_stride, op.index.strides[2]);
  return call.finish(ITC_PORTABLE(gather), 0, t.in(0), t.in(1), t.out());
}

KernelCall copy(const Operands& t, size_t input, const Shape& shape, const View& from, const View& to) {
  const Walk walk(shape, {from, to});
  CallBuilder<itc_copy_params> call;
  ITC_SET(call, walk, walk.shape);
  ITC_SET(call, x, t.x(input), walk.views[0]);
  ITC_SET(call, y, t.y(), walk.views[1]);
  return call.finish(ITC_PORTABLE(copy), 0, walk.axes(), t.in(input), t.out());
}

KernelCall bind(const Copy& op, const Operands& t) { return copy(t, 0, op.shape, op.x, {0, dense_strides(op.shape)}); }

Calls bind(const Concat& op, const Operands& t) {
  Calls calls;
  View to{0, {t.y().count() / op.outer, 1}};
  for (size_t i = 0; i < t.input_count(); ++i) {
    const int64_t width = t.x(i).count() / op.outer;
    calls.push_back(copy(t, i, {op.outer, width}, {0, {width, 1}}, to));
    to.offset += width;
  }
  return calls;
}

Calls bind(const Pad& op, const Operands& t) {
  CallBuilder<itc_fill_params> fill;
  ITC_SET(fill, count, t.y().count());
  ITC_SET(fill, size, element_size(t.y()));
  ITC_SET(fill, value, op.value);
  Shape padded = op.shape;
  for (size_t k = 0; k < padded.size(); ++k) padded[k] += op.before[k] + op.after[k];
  View to{0, dense_strides(padded)};
  to.offset = std::inner_product(op.before.begin(), op.before.end(), to.strides.begin(), int64_t{0});
  return {fill.finish(ITC_PORTABLE(fill), 0, t.out()), copy(t, 0, op.shape, {0, dense_strides(op.shape)}, to)};
}

KernelCall bind(const Compact& op, const Operands& t) {
  CallBuilder<itc_compact_params> call;
  ITC_SET(call, rows, op.rows);
  ITC_SET(call, width, op.width);
  ITC_SET(call, size, element_size(t.x()));
  ITC_SET(call, filler, t.y().quantizer.zero_point);
  return call.finish(ITC_PORTABLE(compact), 0, t.in(0), t.in(1), t.out(0), t.out(1));
}

KernelCall bind(const Unique&, const Operands& t) {
  CallBuilder<itc_unique_params> call;
  ITC_SET(call, count, t.x().count());
  ITC_SET(call, size, element_size(t.x()));
  ITC_SET(call, filler, t.y().quantizer.zero_point);
  return call.finish(ITC_PORTABLE(unique), 0, t.in(), t.out(0), t.out(1), t.out(2), t.out(3));
}

KernelCall bind(const Recurrent& op, const Operands& t) {
  const auto bias = make_wide_array("bias", op.bias);
  CallBuilder<itc_recurrent_params> call;
  ITC_SET(call, steps, op.steps);
  ITC_SET(call, batch, op.batch);
  ITC_SET(call, hidden, op.hidden);
  ITC_SET(call, reverse, op.reverse);
  ITC_SET(call, w_size, element_size(t.x(1)));
  ITC_SET(call, bias_size, bias.element_size);
  ITC_SET(call, shift, op.shift);
  ITC_SET(call, gate_bits, op.gate_bits);
  ITC_SET(call, hidden_bits, op.hidden_bits);
  ITC_SET(call, cell_bits, op.cell_bits);
  return call.finish(ITC_PORTABLE(recurrent), 2 * std::ssize(op.bias), t.in(0), t.in(1), t.in(2), t.in(3), t.in(4),
                     bias, make_array("multiplier", op.multiplier, 4), t.out(0), t.out(1), kScratch);
}

}  // namespace

std::vector<KernelCall> portable_calls(const Program& program, const Node& node) {
  return std::visit([&](const auto& op) { return Calls{lir::bind(op, Operands(program, node))}; }, node.op);
}

}  // namespace itc::lir
