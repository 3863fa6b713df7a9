#include "lowering/rewrites/gains.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "ir/hir/evaluate.hpp"

namespace itc::lowering {

Gain gain_of(const hir::Affine& op, int64_t rank) {
  return {along_axis(op.scale, op.axis, rank), along_axis(op.shift, op.axis, rank)};
}

bool is_finite(const at::Tensor& tensor) { return tensor.isfinite().all().item<bool>(); }

bool is_max_pool(const Node& node) {
  return node.as<hir::Pool>() != nullptr && node.as<hir::Pool>()->kind == hir::Pool::Kind::Max;
}

at::Tensor moved(const Editor& editor, const Node& node, const at::Tensor& tensor) {
  hir::Tensors inputs{tensor.expand(editor[node.inputs[0]].shape).unsqueeze(0)};
  if (node.inputs.size() > 1) inputs.push_back(editor[node.inputs[1]].constant.unsqueeze(0));
  return hir::evaluate(node.op, inputs)[0][0];
}

Path path_to(const Editor& editor, ValueId value, bool through_max_pools) {
  Path path{.source = value};
  const auto is_slice = [](const Node* node) { return node->as<hir::Slice>() != nullptr; };
  while (Node* node = editor.writer(path.source)) {
    if (!is_view(editor, *node) && !(through_max_pools && is_max_pool(*node))) break;
    const ValueId input = node->inputs[0];
    if (!editor.has_one_reader(input)) {
      if (editor.is_output(input) || !std::ranges::all_of(editor.readers(input), is_slice)) break;
      path.is_split = true;
    }
    path.nodes.push_back(node);
    path.source = input;
  }
  return path;
}

}  // namespace itc::lowering
