// Two nodes are the same if their descriptions are: the bytes of all attributes and inputs.

#include <ATen/ATen.h>

#include <string>
#include <type_traits>

#include "ir/overloaded.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

class Description {
 public:
  template <class... Parts>
  bool add(const Parts&... parts) {
    (append(parts), ...);
    return true;
  }

  std::string text;

 private:
  /// Larger tensors are told apart by where they are, which costs nothing.
  static constexpr int64_t kLargestCompared = 1 << 16;

  template <class Number>
    requires std::is_scalar_v<Number>
  void append(Number number) {
    text.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  template <class Item>
  void append(const std::vector<Item>& items) {
    append(items.size());
    for (const Item& item : items) append(item);
  }
  void append(const hir::Step& step) { add(step.function, step.p, step.q, step.x, step.y); }
  void append(const hir::Window& window) { add(window.stride, window.dilation, window.pad_before, window.pad_after); }
  void append(const at::Tensor& tensor) {
    add(tensor.scalar_type(), tensor.sizes().vec());
    if (tensor.numel() > kLargestCompared) {
      add(reinterpret_cast<uintptr_t>(tensor.const_data_ptr()), tensor.strides().vec());
    } else {
      text.append(static_cast<const char*>(tensor.contiguous().const_data_ptr()), tensor.nbytes());
    }
  }
};

/// False for the operators with trained parameters, which a model has no reason to apply twice to one value.
bool describe(const Node& node, Description& to) {
  return std::visit(Overloaded{
                        [&](const hir::MatMul& op) { return to.add(op.matrix_vector); },
                        [&](const hir::Affine& op) { return to.add(op.axis, op.scale, op.shift); },
                        [&](const hir::Unary& op) { return to.add(op.formula); },
                        [&](const hir::Binary& op) { return to.add(op.function); },
                        [&](const hir::Compare& op) { return to.add(op.relation); },
                        [&](const hir::Cast& op) { return to.add(op.type); },
                        [&](const hir::Pool& op) { return to.add(op.kind, op.kernel, op.window, op.divisor); },
                        [&](const hir::Resample& op) { return to.add(op.axis, op.matrix); },
                        [&](const hir::Reduce& op) { return to.add(op.kind, op.axes); },
                        [&](const hir::Softmax& op) { return to.add(op.axis); },
                        [&](const hir::Normalize& op) { return to.add(op.centered, op.epsilon, op.gain, op.bias); },
                        [&](const hir::Gather& op) { return to.add(op.axis, op.elementwise, op.from_end); },
                        [&](const hir::Reshape& op) { return to.add(op.shape); },
                        [&](const hir::Permute& op) { return to.add(op.order); },
                        [&](const hir::Expand& op) { return to.add(op.shape); },
                        [&](const hir::Slice& op) { return to.add(op.axis, op.start, op.count, op.step); },
                        [&](const hir::Concat& op) { return to.add(op.axis); },
                        [&](const hir::Pad& op) { return to.add(op.before, op.after, op.value); },
                        [&](const hir::Compact& op) { return to.add(op.from_indexing); },
                        [&](const auto&) { return is_any_of<hir::Where, hir::Unique>(node); },
                    },
                    node.op);
}

}  // namespace

bool merge_duplicates(Editor& editor, Node& node) {
  const auto is_shared = [&](ValueId id) { return editor[id].is_constant() || editor.readers(id).size() > 1; };
  Description description;
  if (!std::ranges::all_of(node.inputs, is_shared) || !describe(node, description)) return false;
  description.add(node.op.index());
  for (const ValueId id : node.inputs) {
    editor[id].is_constant() ? description.add(true, editor[id].constant) : description.add(false, id);
  }
  const Node& first = editor.first_with(std::move(description.text), node);
  if (&first == &node) return false;
  for (size_t i = 0; i < node.outputs.size(); ++i) editor.replace(node, first.outputs[i], i);
  return true;
}

}  // namespace itc::lowering
