// Rules that move scales, shifts and padding into the operators beside them.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/hir/evaluate.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

/// Gains that differ by more than this would leave the columns of a row of weights too few bits to share.
constexpr double kWidestGainRatio = 16;

/// `x * scale + shift`, with tensors of one shape.
struct Gain {
  at::Tensor scale;
  at::Tensor shift;
};

Gain gain_of(const hir::Affine& op, int64_t rank) {
  return {along_axis(op.scale, op.axis, rank), along_axis(op.shift, op.axis, rank)};
}

bool is_finite(const at::Tensor& tensor) { return tensor.isfinite().all().item<bool>(); }

bool is_max_pool(const Node& node) {
  return node.as<hir::Pool>() != nullptr && node.as<hir::Pool>()->kind == hir::Pool::Kind::Max;
}

/// What a node that only moves data makes of a tensor in its first input's place.
at::Tensor moved(const Editor& editor, const Node& node, const at::Tensor& tensor) {
  hir::Tensors inputs{tensor.expand(editor[node.inputs[0]].shape).unsqueeze(0)};
  if (node.inputs.size() > 1) inputs.push_back(editor[node.inputs[1]].constant.unsqueeze(0));
  return hir::evaluate(node.op, inputs)[0][0];
}

/// The nodes that move data from a source to a value, from the value upward.
struct Path {
  std::vector<Node*> nodes;
  ValueId source = 0;
  bool is_split = false;  ///< Other slices read a value on the way.
};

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

/// The gain of each channel of the path's source that equals `gain` at its end, found by sending the channels' numbers
/// down the path. Fails if a channel would need two gains, or has other readers.
std::optional<Gain> gain_per_channel(const Editor& editor, const Path& path, const Shape& channel_shape,
                                     const Gain& gain) {
  const int64_t count = element_count(channel_shape);
  at::Tensor channels = at::arange(count, at::kFloat).view(channel_shape);
  const auto flat = [](const at::Tensor& numbers) { return numbers.to(at::kLong).reshape({-1}); };
  at::Tensor is_shared = at::zeros({count}, at::kBool);
  for (const Node* node : std::views::reverse(path.nodes)) {
    for (const Node* other : editor.readers(node->inputs[0])) {
      if (other != node) is_shared.index_fill_(0, flat(moved(editor, *other, channels)), true);
    }
    const at::Tensor next = moved(editor, *node, channels);
    if (is_max_pool(*node) && !next.equal(-moved(editor, *node, -channels))) return std::nullopt;
    channels = next;
  }
  const std::vector<at::Tensor> aligned = at::broadcast_tensors({channels, gain.scale, gain.shift});
  const at::Tensor index = flat(aligned[0]);
  const Gain wanted{aligned[1].reshape({-1}), aligned[2].reshape({-1})};
  Gain result{at::ones({count}).scatter(0, index, wanted.scale), at::zeros({count}).scatter(0, index, wanted.shift)};
  if (!result.scale.take(index).equal(wanted.scale) || !result.shift.take(index).equal(wanted.shift) ||
      (is_shared & ((result.scale != 1) | (result.shift != 0))).any().item<bool>()) {
    return std::nullopt;
  }
  return result;
}

/// Trained weights keep their integers, but for the sign; the scales take the rest.
bool scale_rows(hir::Weights& weights, const Gain& gain) {
  hir::Weights result{weights.values * hir::along_rows(gain.scale, weights.values),
                      weights.bias * gain.scale + gain.shift, weights.grid};
  if (!is_finite(result.values) || !is_finite(result.bias)) return false;
  if (result.grid) {
    const at::Tensor integers = hir::integer_weights(weights) * hir::along_rows(gain.scale.sign(), weights.values);
    const at::Tensor scales = hir::channel_scales(weights) * at::where(gain.scale == 0, 1, gain.scale.abs());
    if (integers.min().item<int>() < result.grid->min || integers.max().item<int>() > result.grid->max ||
        !std::isnormal(scales.min().item<float>())) {
      return false;
    }
    const bool stays_single = result.grid->scales.size() == 1 && is_all(scales, scales[0].item<double>());
    const float* first = scales.const_data_ptr<float>();
    result.grid->scales.assign(first, first + (stays_single ? 1 : scales.numel()));
    result.values = integers * hir::along_rows(scales, integers);
  }
  weights = std::move(result);
  return true;
}

/// Makes the nodes before a value apply the gain, if they can do so for nothing.
bool absorb(Editor& editor, ValueId value, const Gain& gain) {
  if (!editor.has_one_reader(value)) return false;
  const Path path = path_to(editor, value, (gain.scale > 0).all().item<bool>());
  Node* source = editor.writer(path.source);
  if (source == nullptr) return false;
  const int64_t rank = editor[path.source].rank();

  if (auto* normalize = source->as<hir::Normalize>()) {
    // A gain per channel must not become one per element, as it would in a GroupNorm of one group.
    if (gain.scale.numel() > 1 && gain.scale.numel() < normalize->gain.numel()) return false;
    const std::optional<Gain> own = gain_per_channel(editor, path, normalize->gain.sizes().vec(), gain);
    if (!own) return false;
    normalize->bias = normalize->bias * own->scale.view_as(normalize->gain) + own->shift.view_as(normalize->gain);
    normalize->gain = normalize->gain * own->scale.view_as(normalize->gain);
    return true;
  }
  if (is_any_of<hir::Conv, hir::Linear>(*source)) {
    hir::Weights& weights = *hir::weights_of(source->op)[0];
    Shape channel_shape(rank, 1);
    channel_shape[source->as<hir::Conv>() != nullptr ? 1 : rank - 1] = weights.values.size(0);
    const std::optional<Gain> own = gain_per_channel(editor, path, channel_shape, gain);
    return own && scale_rows(weights, *own);
  }
  const bool is_product = source->as<hir::MatMul>() != nullptr || is_binary(source, hir::Function::Mul);
  if (!is_product || path.is_split || gain.scale.numel() > 1 || !is_all(gain.shift, 0)) return false;
  const Gain factor{gain.scale.reshape({}), gain.shift.reshape({})};
  for (size_t i = 0; i < source->inputs.size(); ++i) {
    if (const at::Tensor constant = editor[source->inputs[i]].constant; constant.defined()) {
      editor.set_input(*source, i, editor.constant(constant * factor.scale));
      return true;
    }
  }
  return std::ranges::any_of(source->inputs, [&](ValueId input) { return absorb(editor, input, factor); });
}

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

bool merge_affines(Editor& editor, Node& node) {
  const auto* outer = node.as<hir::Affine>();
  const Node* first = editor.written_by<hir::Affine>(node.inputs[0]);
  if (outer == nullptr || first == nullptr || !editor.is_float(node.inputs[0])) return false;
  const hir::Affine& inner = *first->as<hir::Affine>();
  if (inner.axis != outer->axis && inner.scale.numel() > 1 && outer->scale.numel() > 1) return false;
  const hir::Affine both{.axis = outer->scale.numel() > 1 ? outer->axis : inner.axis,
                         .scale = inner.scale * outer->scale,
                         .shift = inner.shift * outer->scale + outer->shift};
  return editor.has_one_reader(node.inputs[0]) && is_finite(both.scale) && is_finite(both.shift) &&
         editor.replace(node, editor.add(both, first->inputs));
}

bool fold_affine_back(Editor& editor, Node& node) {
  const auto* affine = node.as<hir::Affine>();
  const ValueId x = node.inputs[0];
  return affine != nullptr && editor.is_float(x) && is_finite(affine->scale) && is_finite(affine->shift) &&
         absorb(editor, x, gain_of(*affine, editor[x].rank())) && editor.replace(node, x);
}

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
