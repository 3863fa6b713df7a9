// Rules that pick a better operator for a matrix product or a boolean index.

#include <ATen/ATen.h>

#include "lowering/lower/layout.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

ValueId transposed(Editor& editor, ValueId matrices) {
  Shape order = model_order(editor[matrices].rank());
  std::iter_swap(order.end() - 2, order.end() - 1);
  return editor.add(hir::Permute{order}, {matrices});
}

/// The one matrix of a constant that is the same throughout its batch axes.
std::optional<at::Tensor> single_matrix(const hir::Value& value) {
  if (!value.is_constant() || value.type != at::kFloat) return std::nullopt;
  at::Tensor first = value.constant;
  while (first.dim() > 2) first = first[0];
  if (value.rank() > 2 && !value.constant.equal(first.expand(value.shape))) return std::nullopt;
  return first;
}

ValueId add_linear(Editor& editor, ValueId x, const at::Tensor& rows) {
  return editor.add(hir::Linear{{.values = rows.contiguous(), .bias = at::zeros({rows.size(0)})}}, {x});
}

}  // namespace

bool tensor_index(Editor& editor, Node& node) {
  auto* compact = node.as<hir::Compact>();
  if (compact == nullptr || !compact->from_indexing || editor[node.inputs[0]].rank() > 2) return false;
  const Shape shape = editor.shape(node.inputs[0]);
  if (shape.size() == 1) {
    compact->from_indexing = false;
    return true;
  }
  const Shape flat{element_count(shape)};
  const ValueId mask = node.inputs[1];
  const ValueId expanded = editor.reshaped(editor.broadcast(editor.reshaped(mask, {shape[0], 1}), shape), flat);
  const ValueId selected = editor.add(hir::Compact{}, {editor.reshaped(node.inputs[0], flat), expanded});
  const ValueId rows = editor.add(hir::Reduce{hir::Reduce::Kind::Sum, {0}}, {editor.add(hir::Cast{at::kLong}, {mask})});
  return editor.replace(node, editor.reshaped(selected, shape)) && editor.replace(node, rows, 1);
}

bool batch_matmul(Editor& editor, Node& node) {
  auto* matmul = node.as<hir::MatMul>();
  if (matmul == nullptr || matmul->matrix_vector) return false;
  const int64_t rank = editor[node.inputs[0]].rank();
  if (rank < 4 || rank > 7 || editor[node.inputs[1]].rank() != rank || editor[node.inputs[1]].shape.back() != 1) {
    return false;
  }
  matmul->matrix_vector = true;
  return true;
}

bool constant_matmul(Editor& editor, Node& node) {
  const auto* matmul = node.as<hir::MatMul>();
  if (matmul == nullptr || matmul->matrix_vector) return false;
  if (const std::optional<at::Tensor> right = single_matrix(editor[node.inputs[1]])) {
    return editor.replace(node, add_linear(editor, node.inputs[0], right->t()));
  }
  const std::optional<at::Tensor> left = single_matrix(editor[node.inputs[0]]);
  return left &&
         editor.replace(node, transposed(editor, add_linear(editor, transposed(editor, node.inputs[1]), *left)));
}

}  // namespace itc::lowering
