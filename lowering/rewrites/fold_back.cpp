// Rules that move scales and shifts into the operators before them.

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <ranges>

#include "lowering/rewrites/gains.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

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
std::optional<hir::Weights> with_scaled_rows(const hir::Weights& weights, const Gain& gain) {
  hir::Weights result{weights.values * hir::along_rows(gain.scale, weights.values),
                      weights.bias * gain.scale + gain.shift, weights.grid};
  if (!is_finite(result.values) || !is_finite(result.bias)) return std::nullopt;
  if (result.grid) {
    const at::Tensor integers = hir::integer_weights(weights) * hir::along_rows(gain.scale.sign(), weights.values);
    const at::Tensor scales = hir::channel_scales(weights) * at::where(gain.scale == 0, 1, gain.scale.abs());
    if (integers.min().item<int>() < result.grid->min || integers.max().item<int>() > result.grid->max ||
        !std::isnormal(scales.min().item<float>())) {
      return std::nullopt;
    }
    const bool stays_single = result.grid->scales.size() == 1 && is_all(scales, scales[0].item<double>());
    const float* first = scales.const_data_ptr<float>();
    result.grid->scales.assign(first, first + (stays_single ? 1 : scales.numel()));
    result.values = integers * hir::along_rows(scales, integers);
  }
  return result;
}

/// Changes that are made together, once all are known to be possible.
using Plan = std::vector<std::function<void()>>;

bool absorb(Editor& editor, Node& reader, size_t index, const Gain& gain, bool may_split, Plan& plan);

bool absorb_in_normalize(const Editor& editor, const Path& path, hir::Normalize& op, const Gain& gain, Plan& plan) {
  // A gain per channel must not become one per element, as it would in a GroupNorm of one group.
  if (gain.scale.numel() > 1 && gain.scale.numel() < op.gain.numel()) return false;
  const std::optional<Gain> own = gain_per_channel(editor, path, op.gain.sizes().vec(), gain);
  if (!own) return false;
  plan.emplace_back([&op, scale = own->scale.view_as(op.gain), shift = own->shift.view_as(op.gain)] {
    op.bias = op.bias * scale + shift;
    op.gain = op.gain * scale;
  });
  return true;
}

bool absorb_in_weights(const Editor& editor, const Path& path, Node& node, const Gain& gain, Plan& plan) {
  hir::Weights& weights = *hir::weights_of(node.op)[0];
  Shape channel_shape(editor[path.source].rank(), 1);
  (node.as<hir::Conv>() != nullptr ? channel_shape[1] : channel_shape.back()) = weights.values.size(0);
  const std::optional<Gain> own = gain_per_channel(editor, path, channel_shape, gain);
  const std::optional<hir::Weights> scaled = own ? with_scaled_rows(weights, *own) : std::nullopt;
  if (scaled) plan.emplace_back([&weights, scaled] { weights = *scaled; });
  return scaled.has_value();
}

/// Each part takes its share of a gain that varies along the joined axis alone.
bool absorb_in_parts(Editor& editor, const Path& path, Node& node, const Gain& gain, Plan& plan) {
  const auto is_free = [&](ValueId id) { return editor[id].is_constant() || editor.has_one_reader(id); };
  if (!std::ranges::all_of(node.inputs, is_free)) return false;
  const int64_t axis = node.as<hir::Concat>()->axis;
  const int64_t rank = editor[path.source].rank();
  Shape channel_shape(rank, 1);
  channel_shape[axis] = editor[path.source].shape[axis];
  const std::optional<Gain> own = gain_per_channel(editor, path, channel_shape, gain);
  if (!own) return false;
  for (int64_t i = 0, start = 0; i < std::ssize(node.inputs); ++i) {
    const int64_t size = editor[node.inputs[i]].shape[axis];
    const auto share = [&](const at::Tensor& all) { return along_axis(all.narrow(0, start, size), axis, rank); };
    if (!absorb(editor, node, i, {share(own->scale), share(own->shift)}, false, plan)) return false;
    start += size;
  }
  return true;
}

/// Both terms take the scale, and either the shift.
bool absorb_in_terms(Editor& editor, Node& node, const Gain& gain, Plan& plan) {
  const auto can_hold_gain = [&](ValueId id) { return at::is_expandable_to(gain.scale.sizes(), editor[id].shape); };
  if (!std::ranges::all_of(node.inputs, can_hold_gain)) return false;
  const size_t shifted = editor[node.inputs[1]].is_constant() && is_binary(&node, hir::Function::Add) ? 1 : 0;
  return absorb(editor, node, shifted, gain, false, plan) &&
         (is_all(gain.scale, 1) || absorb(editor, node, 1 - shifted, {gain.scale, gain.shift * 0}, false, plan));
}

/// The rows of an embedding take a gain that is the same for all positions.
bool absorb_in_rows(Editor& editor, const Path& path, Node& node, const Gain& gain, Plan& plan) {
  const hir::Gather& op = *node.as<hir::Gather>();
  const hir::Value& table = editor[node.inputs[0]];
  if (op.elementwise || !table.is_constant()) return false;
  const Shape row(table.shape.begin() + op.axis + 1, table.shape.end());
  const std::optional<Gain> own = gain_per_channel(editor, path, row, gain);
  return own && absorb(editor, node, 0, {own->scale.view(row), own->shift.view(row)}, false, plan);
}

/// Plans for the nodes before an input to apply the gain, if they can do so for nothing.
bool absorb(Editor& editor, Node& reader, size_t index, const Gain& gain, bool may_split, Plan& plan) {
  const ValueId value = reader.inputs[index];
  if (const at::Tensor constant = editor[value].constant; constant.defined()) {
    plan.emplace_back([&editor, &reader, index, scaled = constant * gain.scale + gain.shift] {
      editor.set_input(reader, index, editor.constant(scaled));
    });
    return true;
  }
  if (!editor.has_one_reader(value)) return false;
  const Path path = path_to(editor, value, (gain.scale > 0).all().item<bool>());
  Node* source = editor.writer(path.source);
  if (source == nullptr || (path.is_split && !may_split)) return false;
  if (auto* normalize = source->as<hir::Normalize>()) return absorb_in_normalize(editor, path, *normalize, gain, plan);
  if (is_any_of<hir::Conv, hir::Linear>(*source)) return absorb_in_weights(editor, path, *source, gain, plan);
  if (source->as<hir::Concat>() != nullptr) return absorb_in_parts(editor, path, *source, gain, plan);
  if (source->as<hir::Gather>() != nullptr) return absorb_in_rows(editor, path, *source, gain, plan);
  if (is_binary(source, hir::Function::Add) || is_binary(source, hir::Function::Sub)) {
    return path.nodes.empty() && absorb_in_terms(editor, *source, gain, plan);
  }

  const bool is_product = source->as<hir::MatMul>() != nullptr || is_binary(source, hir::Function::Mul);
  if (!is_product || path.is_split || gain.scale.numel() > 1 || !is_all(gain.shift, 0)) return false;
  const size_t planned = plan.size();
  return std::ranges::any_of(std::array{0, 1}, [&](size_t factor) {
    plan.resize(planned);
    return absorb(editor, *source, factor, {gain.scale.reshape({}), gain.shift.reshape({})}, may_split, plan);
  });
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
  if (affine == nullptr || !editor.is_float(x) || !is_finite(affine->scale) || !is_finite(affine->shift)) return false;
  Plan plan;
  if (!absorb(editor, node, 0, gain_of(*affine, editor[x].rank()), true, plan)) return false;
  for (const auto& change : plan) change();
  return editor.replace(node, node.inputs[0]);
}

}  // namespace itc::lowering
