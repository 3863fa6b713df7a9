// Rules that move scales, shifts and padding into the operator after them.

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "lowering/rewrites/gains.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

/// Gains that differ by more than this would leave the columns of a row of weights too few bits to share.
constexpr double kWidestGainRatio = 16;

/// The values along one axis, if the tensor varies along no other.
std::optional<at::Tensor> along_only(const at::Tensor& tensor, int64_t axis, int64_t size) {
  at::Tensor line = tensor;
  for (int64_t other = 0; other < tensor.dim(); ++other) {
    if (other != axis) line = line.slice(other, 0, 1);
  }
  if (!tensor.equal(line.expand_as(tensor))) return std::nullopt;
  return line.reshape({-1}).expand({size});
}

bool comes_from_input(const Editor& editor, ValueId value) {
  while (const Node* node = editor.writer(value)) {
    if (!is_view(editor, *node) && node->as<hir::Cast>() == nullptr) break;
    value = node->inputs[0];
  }
  return editor.is_input(value);
}

bool is_padded(const hir::Window& window) {
  return std::ranges::max(window.pad_before) > 0 || std::ranges::max(window.pad_after) > 0;
}

/// Makes a Conv or Linear read x in place of `x * scale + shift`, with one gain per input channel.
bool scale_columns(Node& node, const Gain& gain, bool reads_input) {
  hir::Weights& weights = *hir::weights_of(node.op)[0];
  auto* conv = node.as<hir::Conv>();
  const int64_t groups = conv != nullptr ? conv->groups : 1;
  const at::Tensor sizes = gain.scale.abs().reshape({groups, -1});
  if (weights.grid || (sizes.amin(1) * kWidestGainRatio <= sizes.amax(1)).any().item<bool>()) return false;

  at::Tensor pad_value;
  if (conv != nullptr && is_padded(conv->window) && (conv->pad_value.defined() || !is_all(gain.shift, 0))) {
    pad_value = ((conv->pad_value.defined() ? conv->pad_value : at::zeros({1})) - gain.shift) / gain.scale;
    if (!reads_input || !is_finite(pad_value)) return false;
  }
  const at::Tensor grouped = weights.values.reshape({groups, weights.values.size(0) / groups, sizes.size(1), -1});
  const auto per_column = [&](const at::Tensor& values) { return values.reshape({groups, 1, -1, 1}); };
  const at::Tensor values = (grouped * per_column(gain.scale)).reshape(weights.values.sizes());
  const at::Tensor bias = weights.bias + (grouped * per_column(gain.shift)).sum({2, 3}, false, at::kDouble).flatten();
  if (!is_finite(values) || !is_finite(bias)) return false;
  weights = {values, bias.to(at::kFloat)};
  if (conv != nullptr) conv->pad_value = pad_value;
  return true;
}

bool is_never_negative(const Editor& editor, ValueId value) {
  const Node* node = editor.writer_with_any_clamp(value);
  if (node == nullptr) return false;
  const auto* unary = node->as<hir::Unary>();
  return node->clamp.low >= 0 ||
         (unary != nullptr && unary->formula.back().function == hir::Function::Clamp && unary->formula.back().p >= 0);
}

/// Padding is no part of a maximum, so it must never be the largest, nor all that a window holds.
bool max_pool_ignores(const Editor& editor, const hir::Pool& pool, const hir::Window& window, const Node& pad) {
  const double value = pad.as<hir::Pad>()->value;
  for (size_t i = 0; i < pool.kernel.size(); ++i) {
    if (window.dilation[i] != 1 || std::max(window.pad_before[i], window.pad_after[i]) >= pool.kernel[i]) return false;
  }
  return value <= std::numeric_limits<float>::lowest() || (value <= 0 && is_never_negative(editor, pad.inputs[0]));
}

}  // namespace

bool fold_affine_forward(Editor& editor, Node& node) {
  const auto has_columns = [](const Node* reader) { return is_any_of<hir::Conv, hir::Linear>(*reader); };
  if (!has_columns(&node)) return false;
  const ValueId x = node.inputs[0];
  const Path path = editor.has_one_reader(x) ? path_to(editor, x, false) : Path{.source = x};
  const Node* source = editor.written_by<hir::Affine>(path.source);
  if (source == nullptr || path.is_split || editor.is_output(x) ||
      !std::ranges::all_of(editor.readers(x), has_columns)) {
    return false;
  }
  Gain gain = gain_of(*source->as<hir::Affine>(), editor[path.source].rank());
  for (const Node* view : std::views::reverse(path.nodes)) {
    gain = {moved(editor, *view, gain.scale), moved(editor, *view, gain.shift)};
  }
  const int64_t axis = node.as<hir::Conv>() != nullptr ? 1 : editor[x].rank() - 1;
  const std::optional<at::Tensor> scale = along_only(gain.scale, axis, editor[x].shape[axis]);
  const std::optional<at::Tensor> shift = along_only(gain.shift, axis, editor[x].shape[axis]);
  if (!scale || !shift || !scale_columns(node, {*scale, *shift}, comes_from_input(editor, source->inputs[0]))) {
    return false;
  }
  editor.set_input(path.nodes.empty() ? node : *path.nodes.back(), 0, source->inputs[0]);
  return true;
}

bool fold_pad(Editor& editor, Node& node) {
  auto* conv = node.as<hir::Conv>();
  auto* pool = node.as<hir::Pool>();
  const Node* source = editor.written_by<hir::Pad>(node.inputs[0]);
  if (source == nullptr || (conv == nullptr && pool == nullptr)) return false;
  const hir::Pad& pad = *source->as<hir::Pad>();
  if (pad.before[0] + pad.before[1] + pad.after[0] + pad.after[1] > 0) return false;
  hir::Window& own = conv != nullptr ? conv->window : pool->window;
  hir::Window window = own;
  for (size_t i = 0; i < window.stride.size(); ++i) {
    window.pad_before[i] += pad.before[i + 2];
    window.pad_after[i] += pad.after[i + 2];
  }
  const bool is_exact = is_max_pool(node) ? max_pool_ignores(editor, *pool, window, *source)
                                          : pad.value == 0 && (conv == nullptr || !conv->pad_value.defined());
  if (!is_exact) return false;
  own = window;
  editor.set_input(node, 0, source->inputs[0]);
  return true;
}

}  // namespace itc::lowering
