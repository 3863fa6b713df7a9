// Rules that remove work, or spell it in the one way that the other rules know.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/overloaded.hpp"
#include "lowering/lower/layout.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

using hir::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The operand that a Binary returns unchanged, because the other is a neutral constant.
std::optional<ValueId> unchanged_operand(const Editor& editor, const Node& node, Function function) {
  const bool is_boolean = editor[node.outputs[0]].type == at::kBool;
  const double neutral = function == Function::Max   ? (is_boolean ? 0 : -kInfinity)
                         : function == Function::Min ? (is_boolean ? 1 : kInfinity)
                                                     : (function == Function::Mul || function == Function::Div ? 1 : 0);
  if (is_all(editor[node.inputs[1]].constant, neutral)) return node.inputs[0];
  const bool commutes = function != Function::Sub && function != Function::Div;
  if (commutes && is_all(editor[node.inputs[0]].constant, neutral)) return node.inputs[1];
  return std::nullopt;
}

/// For an operator whose result has the shape and the type of its first input.
bool changes_nothing(const Node& node) {
  return std::visit(
      Overloaded{
          [](const hir::Permute& op) { return std::ranges::is_sorted(op.order); },
          [](const hir::Affine& op) { return is_all(op.scale, 1) && is_all(op.shift, 0); },
          [](const hir::Reduce& op) {
            return op.kind != hir::Reduce::Kind::ArgMax && op.kind != hir::Reduce::Kind::ArgMin;
          },
          [](const hir::Pool& op) {
            return element_count(op.kernel) == 1 && element_count(op.window.stride) == 1 && op.divisor == 1;
          },
          [](const hir::Resample& op) { return op.matrix.equal(at::eye(op.matrix.size(0))); },
          [&](const auto&) {
            return is_any_of<hir::Reshape, hir::Expand, hir::Slice, hir::Concat, hir::Pad, hir::Cast>(node);
          },
      },
      node.op);
}

/// A Gather whose constant indices rise in even steps.
bool gather_to_slice(Editor& editor, Node& node, const hir::Gather& op) {
  const at::Tensor indices = editor[node.inputs[1]].constant;
  if (op.elementwise || !indices.defined() || indices.numel() == 0) return false;
  const at::Tensor flat = indices.reshape({-1});
  const int64_t count = flat.numel();
  const auto start = flat[0].item<int64_t>();
  const int64_t step = count > 1 ? flat[1].item<int64_t>() - start : 1;
  if (start < 0 || step <= 0 || start + (count - 1) * step >= editor[node.inputs[0]].shape[op.axis]) return false;
  if (!flat.equal(at::arange(count) * step + start)) return false;
  const ValueId slice = editor.add(hir::Slice{op.axis, start, count, step}, {node.inputs[0]});
  return editor.replace(node, editor.reshaped(slice, editor.shape(node.outputs[0])));
}

/// A Concat of slices of one value along the same axis, as in a roll or a reflection, is one pass over it.
bool slices_to_gather(Editor& editor, Node& node, int64_t axis) {
  constexpr int64_t kMostIndices = 1024;
  if (node.inputs.size() < 2 || editor[node.outputs[0]].shape[axis] > kMostIndices) return false;
  std::optional<ValueId> source;
  std::vector<int64_t> indices;
  for (ValueId part : node.inputs) {
    hir::Slice slice{.count = editor[part].shape[axis]};
    if (const Node* writer = editor.written_by<hir::Slice>(part); writer && writer->as<hir::Slice>()->axis == axis) {
      slice = *writer->as<hir::Slice>();
      part = writer->inputs[0];
    }
    if (part != source.value_or(part)) return false;
    source = part;
    for (int64_t i = 0; i < slice.count; ++i) indices.push_back(slice.start + i * slice.step);
  }
  return editor.replace(node, editor.add(hir::Gather{axis}, {*source, editor.constant(at::tensor(indices))}));
}

/// The constant with a size of 1 along every axis where it does not vary.
at::Tensor without_repeats(at::Tensor constant) {
  for (int64_t axis = 0; axis < constant.dim(); ++axis) {
    const at::Tensor first = constant.slice(axis, 0, 1);
    if (constant.size(axis) > 1 && constant.equal(first.expand_as(constant))) constant = first;
  }
  return constant;
}

ValueId add_step(Editor& editor, ValueId x, Function function, double p, double q) {
  return editor.add(hir::Unary{{{.function = function, .p = p, .q = q}}}, {x});
}

/// `constant` has the rank of x, and varies along at most one axis.
std::optional<ValueId> with_constant(Editor& editor, Function function, ValueId x, const at::Tensor& constant,
                                     bool is_on_left) {
  const Shape sizes = constant.sizes().vec();
  const int64_t axis = std::ranges::max_element(sizes) - sizes.begin();
  const at::Tensor values = constant.reshape({-1});
  const at::Tensor ones = at::ones_like(values);
  const auto affine = [&](ValueId input, const at::Tensor& scale, const at::Tensor& shift) -> std::optional<ValueId> {
    if (!(scale.isfinite() & shift.isfinite()).all().item<bool>()) return std::nullopt;
    return editor.add(hir::Affine{.axis = axis, .scale = scale, .shift = shift}, {input});
  };
  switch (function) {
    case Function::Add: return affine(x, ones, values);
    case Function::Sub: return is_on_left ? affine(x, -ones, values) : affine(x, ones, -values);
    case Function::Mul: return affine(x, values, ones * 0);
    case Function::Div:
      if (!is_on_left) return affine(x, values.reciprocal(), ones * 0);
      return affine(add_step(editor, x, Function::Reciprocal, 0, 0), values, ones * 0);
    default:
      if (values.numel() > 1) return std::nullopt;
      const auto limit = values.item<double>();
      return function == Function::Max ? add_step(editor, x, Function::Clamp, limit, kInfinity)
                                       : add_step(editor, x, Function::Clamp, -kInfinity, limit);
  }
}

bool is_elementwise(const Node& node) {
  if (const auto* affine = node.as<hir::Affine>()) return affine->scale.numel() == 1;
  return is_any_of<hir::Unary, hir::Cast, hir::Binary, hir::Compare, hir::Where>(node);
}

/// Whether each position along the axis is computed from that position of the inputs alone, and in the same way.
bool is_independent_along(const Editor& editor, const Node& node, int64_t axis) {
  const int64_t rank = editor[node.outputs[0]].rank();
  if (const auto* normalize = node.as<hir::Normalize>()) return axis < rank - normalize->gain.dim();
  if (const auto* affine = node.as<hir::Affine>(); affine != nullptr && affine->axis != axis) return true;
  return node.as<hir::Linear>() != nullptr ? axis < rank - 1 : is_elementwise(node);
}

}  // namespace

bool drop_identity(Editor& editor, Node& node) {
  if (const auto* binary = node.as<hir::Binary>()) {
    const std::optional<ValueId> operand = unchanged_operand(editor, node, binary->function);
    return operand && editor.replace(node, *operand);
  }
  if (node.as<hir::Where>() != nullptr) {
    const at::Tensor condition = editor[node.inputs[0]].constant;
    if (editor[node.outputs[0]].type == at::kBool && is_all(editor[node.inputs[1]].constant, 1) &&
        is_all(editor[node.inputs[2]].constant, 0)) {
      return editor.replace(node, node.inputs[0]);
    }
    return (is_all(condition, 1) && editor.replace(node, node.inputs[1])) ||
           (is_all(condition, 0) && editor.replace(node, node.inputs[2]));
  }
  const hir::Value& input = editor[node.inputs[0]];
  const hir::Value& output = editor[node.outputs[0]];
  return input.shape == output.shape && input.type == output.type && changes_nothing(node) &&
         editor.replace(node, node.inputs[0]);
}

bool merge_views(Editor& editor, Node& node) {
  const Node* inner = editor.writer(node.inputs[0]);
  const Shape shape = editor.shape(node.outputs[0]);
  if (const auto* gather = node.as<hir::Gather>()) return gather_to_slice(editor, node, *gather);
  if (const auto* concat = node.as<hir::Concat>()) return slices_to_gather(editor, node, concat->axis);
  if (const auto* permute = node.as<hir::Permute>()) {
    if (inner != nullptr && inner->as<hir::Permute>() != nullptr) {
      const hir::Permute both{permuted(inner->as<hir::Permute>()->order, permute->order)};
      return editor.replace(node, editor.add(both, {inner->inputs[0]}));
    }
    Shape moved = permute->order;
    std::erase_if(moved, [&](int64_t axis) { return editor[node.inputs[0]].shape[axis] == 1; });
    return std::ranges::is_sorted(moved) && editor.replace(node, editor.reshaped(node.inputs[0], shape));
  }
  if (inner == nullptr || inner->op.index() != node.op.index()) return false;
  if (node.as<hir::Expand>() != nullptr) return editor.replace(node, inner->inputs[0]);
  return node.as<hir::Reshape>() != nullptr && editor.replace(node, editor.reshaped(inner->inputs[0], shape));
}

bool expand_late(Editor& editor, Node& node) {
  if (!is_elementwise(node)) return false;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& id : inputs) {
    if (const Node* expand = editor.written_by<hir::Expand>(id)) id = expand->inputs[0];
  }
  return inputs != node.inputs && editor.replace(node, editor.add(node.op, inputs));
}

bool slice_early(Editor& editor, Node& node) {
  const auto* slice = node.as<hir::Slice>();
  const Node* inner = editor.writer(node.inputs[0]);
  if (slice == nullptr || inner == nullptr || !is_independent_along(editor, *inner, slice->axis)) return false;
  if (!editor.has_one_reader(node.inputs[0]) || slice->count * 2 > editor[node.inputs[0]].shape[slice->axis]) {
    return false;
  }
  const int64_t rank = editor[node.inputs[0]].rank();
  std::vector<ValueId> inputs = inner->inputs;
  for (ValueId& id : inputs) {
    hir::Slice own = *slice;
    own.axis -= rank - editor[id].rank();
    if (own.axis >= 0 && editor[id].shape[own.axis] > 1) id = editor.add(own, {id});
  }
  const ValueId result = editor.add(inner->op, inputs);
  if (Node* moved = editor.writer(result)) moved->layer = inner->layer;
  return editor.replace(node, result);
}

bool constant_arithmetic(Editor& editor, Node& node) {
  if (!editor.is_float(node.outputs[0])) return false;
  if (const auto* unary = node.as<hir::Unary>()) {
    const hir::Step& step = unary->formula[0];
    const auto scalar = [](double value) { return at::full({1}, value, at::kDouble).to(at::kFloat); };
    return unary->formula.size() == 1 && step.function == Function::Linear &&
           editor.replace(node, editor.add(hir::Affine{.scale = scalar(step.p), .shift = scalar(step.q)}, node.inputs));
  }
  const auto* binary = node.as<hir::Binary>();
  if (binary == nullptr) return false;
  const bool is_on_left = editor[node.inputs[0]].is_constant();
  const ValueId x = node.inputs[is_on_left ? 1 : 0];
  const ValueId other = node.inputs[is_on_left ? 0 : 1];
  if (!editor[other].is_constant() || editor[x].is_constant()) return false;
  const Shape shape = editor.shape(node.outputs[0]);
  const at::Tensor constant = without_repeats(editor[editor.with_rank(other, std::ssize(shape))].constant);
  const ValueId input = editor.with_rank(x, std::ssize(shape));
  const bool is_line = std::ranges::count_if(constant.sizes(), [](int64_t size) { return size > 1; }) <= 1;
  if (is_line && at::is_expandable_to(constant.sizes(), editor[input].shape)) {
    const std::optional<ValueId> result = with_constant(editor, binary->function, input, constant, is_on_left);
    return result && editor.replace(node, *result);
  }
  if (binary->function != Function::Div || is_on_left || !constant.reciprocal().isfinite().all().item<bool>()) {
    return false;
  }
  return editor.replace(node, editor.add(hir::Binary{Function::Mul}, {x, editor.constant(constant.reciprocal())}));
}

}  // namespace itc::lowering
