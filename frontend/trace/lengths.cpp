#include "frontend/trace/lengths.hpp"

#include <ATen/ATen.h>

#include <limits>

#include "frontend/trace/arithmetic.hpp"
#include "frontend/trace/layout.hpp"
#include "ir/overloaded.hpp"

namespace itc::frontend {
namespace {

constexpr const char* kMixesRows = "it works across an axis whose size depends on the data; do that outside the model";

Value at_bound(Value value) {
  value.length = nullptr;
  return value;
}

/// True for the rows in use, shaped to broadcast against x.
Value rows_in_use(const Value& x) {
  Shape shape(x.rank(), 1);
  shape[0] = x.size(0);
  return reshape(less(at::arange(x.size(0)), *x.length), shape);
}

/// x with its first row in place of the unused ones, which changes no extreme and needs no infinity.
Value padded_with_first_row(const Value& x) { return where(rows_in_use(x), at_bound(x), slice(at_bound(x), 0, 0, 1)); }

Value reduce_rows(const hir::Reduce& op, const Value& x) {
  using enum hir::Reduce::Kind;
  if (op.kind != Sum && op.kind != Mean) return emit(op, {padded_with_first_row(x)});
  Value sum = emit(hir::Reduce{Sum, op.axes}, {where(rows_in_use(x), at_bound(x), 0)});
  if (op.kind == Sum) return sum;
  return sum / (maximum(*x.length, 1) * (x.count() / sum.count() / x.size(0)));
}

Value reshape_rows(const hir::Reshape& op, const Value& x) {
  supported_if(!op.shape.empty() && op.shape[0] % x.size(0) == 0, kMixesRows);
  const int64_t factor = op.shape[0] / x.size(0);
  return with_length(emit(op, {at_bound(x)}), factor == 1 ? *x.length : *x.length * factor);
}

/// Whether row i of the result comes from row i of the operands that have a length, and from no other.
bool keeps_rows_apart(const hir::Op& op, const Values& in) {
  const int64_t rank = std::ranges::max(in, {}, &Value::rank).rank();
  const auto has_length = [](const Value& x) { return x.length != nullptr; };
  const auto lines_up = [&](const Value& x) { return x.length ? x.rank() == rank : x.rank() < rank || x.size(0) == 1; };
  return std::visit(
      Overloaded{
          [&](const hir::Linear&) { return rank > 1; },
          [&](const hir::MatMul&) { return rank == 2 ? !in[1].length : std::ranges::all_of(in, lines_up); },
          [&](const hir::Affine& affine) { return affine.axis != 0 || affine.scale.numel() == 1; },
          [&](const hir::Normalize& normalize) { return normalize.gain.dim() < rank; },
          [&](const hir::Resample& resample) { return resample.axis != 0; },
          [&](const hir::Permute& permute) { return permute.order[0] == 0; },
          [&](const hir::Expand& expand) { return expand.shape[0] == in[0].size(0); },
          [&](const hir::Slice& slice) { return slice.axis != 0; },
          [&](const hir::Pad& pad) { return pad.before[0] == 0 && pad.after[0] == 0; },
          [&](const hir::Concat& concat) { return concat.axis != 0 && std::ranges::all_of(in, has_length); },
          [&](const hir::Gather& gather) {
            if (gather.axis == 0) return !in[0].length;
            return gather.elementwise ? std::ranges::all_of(in, has_length) : !in[1].length;
          },
          [&](const hir::Recurrent&) { return false; },
          [&](const auto&) { return std::ranges::all_of(in, lines_up); },
      },
      op);
}

}  // namespace

Value with_length(Value value, const Value& length) {
  value.length = std::make_shared<Value>(length);
  return value;
}

Values emit_with_lengths(const hir::Op& op, const Values& operands) {
  const Value& x = *std::ranges::find_if(operands, [](const Value& operand) { return operand.length != nullptr; });
  if (const auto* reshape = std::get_if<hir::Reshape>(&op)) return {reshape_rows(*reshape, x)};
  if (const auto* reduce = std::get_if<hir::Reduce>(&op); reduce && reduce->axes[0] == 0)
    return {reduce_rows(*reduce, x)};
  if (const auto* softmax = std::get_if<hir::Softmax>(&op); softmax && softmax->axis == 0 && operands.size() == 1) {
    return {with_length(emit(op, {at_bound(x), rows_in_use(x)}), *x.length)};
  }
  if (std::holds_alternative<hir::Compact>(op)) {
    const Value in_use = reshape(rows_in_use(x), {x.size(0)});
    return emit_all(op, {at_bound(operands[0]), minimum(at_bound(operands[1]), in_use)});
  }
  supported_if(!std::holds_alternative<hir::Unique>(op) && keeps_rows_apart(op, operands), kMixesRows);
  Values results = Builder::current().add(op, operands);
  results[0].length = x.length;
  return results;
}

}  // namespace itc::frontend
