// Tensors that channelwise operators join form a bundle, which has one set of channels. Dense convolutions write
// bundles and read them, so a channel can leave a bundle when each of its readers can do without it.

#include "lowering/constant_channels.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "ir/lir/elements.hpp"
#include "ir/lir/verify.hpp"
#include "ir/overloaded.hpp"
#include "lowering/channel_bounds.hpp"
#include "lowering/unused_tensors.hpp"

namespace itc::lowering {
namespace {

/// Which channels stay. Entry `i % size()` stands for channel or element i, so that one `true` keeps all.
using Kept = std::vector<bool>;

bool keeps(const Kept& kept, int64_t index) { return kept[index % kept.size()]; }

int64_t kept_of(const Kept& kept, int64_t count) { return count / std::ssize(kept) * std::ranges::count(kept, true); }

template <class Item>
void keep_only(std::vector<Item>& items, const Kept& kept) {
  std::vector<Item> left;
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    if (keeps(kept, i)) left.push_back(items[i]);
  }
  items = std::move(left);
}

const lir::Conv* as_dense(const lir::Node& node) {
  const auto* conv = std::get_if<lir::Conv>(&node.op);
  return conv != nullptr && conv->groups == 1 ? conv : nullptr;
}

class Bundles {
 public:
  explicit Bundles(const lir::Program& program)
      : parent_(program.tensors.size()), channels_(program.tensors.size()), is_fixed_(program.tensors.size()) {
    std::iota(parent_.begin(), parent_.end(), 0);
    for (const lir::Node& node : program.nodes) add(program, node);
    for (const lir::Port& port : program.outputs) fix(port.tensor);
  }

  [[nodiscard]] lir::TensorId root(lir::TensorId id) {
    while (parent_[id] != id) id = parent_[id] = parent_[parent_[id]];
    return id;
  }

  /// 0 if the bundle has to stay as it is.
  [[nodiscard]] int64_t removable_channels(lir::TensorId id) { return is_fixed_[root(id)] ? 0 : channels_[root(id)]; }

 private:
  void fix(lir::TensorId id) { is_fixed_[root(id)] = true; }

  void add(const lir::Program& program, const lir::Node& node) {
    const lir::TensorId x = root(node.inputs[0]);
    const int64_t channels = channels_[x];
    const lir::TensorId other = std::holds_alternative<lir::Add>(node.op) ? root(node.inputs[1]) : x;
    if (const lir::Conv* conv = as_dense(node)) {
      if (channels > 0 && conv->in_channels % channels != 0) fix(x);
      channels_[node.outputs[0]] = conv->out_channels;
    } else if (channels > 0 && channels_[other] == channels && keeps_channels_apart(program, node, channels)) {
      if (is_fixed_[other]) fix(x);
      parent_[other] = parent_[node.outputs[0]] = x;
    } else {
      for (const lir::TensorId id : node.inputs) fix(id);
    }
  }

  std::vector<lir::TensorId> parent_;
  std::vector<int64_t> channels_;  ///< 0 for what no dense convolution writes.
  std::vector<bool> is_fixed_;
};

/// Marks the input channels whose values the convolution needs for the outputs that stay.
void mark_needed(const lir::Program& program, const lir::Node& node, const ChannelBounds& x, const Kept& outputs,
                 Kept& needed) {
  const lir::Conv& conv = *as_dense(node);
  const lir::Tensor& weights = program.tensors[node.inputs[1]];
  const int64_t size = lir::element_size(weights);
  const int64_t row_length = weights.count() / conv.out_channels;
  const bool is_padded = reads_padding(conv);
  for (int64_t i = 0; i < conv.in_channels; ++i) {
    const auto [low, high] = x[i % x.size()];
    if (low == high && (!is_padded || low == conv.pad_value[i])) continue;
    for (int64_t k = i; k < weights.count() && !keeps(needed, i); k += conv.in_channels) {
      const bool is_zero = weights.data[k * size] == std::byte{} && weights.data[k * size + size - 1] == std::byte{};
      if (!is_zero && keeps(outputs, k / row_length)) needed[i % needed.size()] = true;
    }
  }
}

/// Kernels work on four channels at a time, and no tensor may be empty.
void round_up(Kept& kept) {
  const int64_t multiple = kept.size() % 4 == 0 ? 4 : 1;
  int64_t count = std::ranges::count(kept, true);
  for (auto channel = kept.begin(); count == 0 || count % multiple != 0; ++channel) {
    if (!*channel) ++count;
    *channel = true;
  }
}

/// The channels that stay in each bundle, by its root. Later bundles go first, since what they drop needs no input.
std::vector<Kept> choose_channels(const lir::Program& program, Bundles& bundles,
                                  const std::vector<ChannelBounds>& bounds) {
  std::map<lir::TensorId, std::vector<const lir::Node*>, std::greater<>> readers;
  for (const lir::Node& node : program.nodes) {
    if (as_dense(node) != nullptr && bundles.removable_channels(node.inputs[0]) > 0) {
      readers[bundles.root(node.inputs[0])].push_back(&node);
    }
  }
  std::vector<Kept> kept(program.tensors.size(), Kept{true});
  for (const auto& [root, nodes] : readers) {
    Kept needed(bundles.removable_channels(root));
    for (const lir::Node* node : nodes) {
      mark_needed(program, *node, bounds[node->inputs[0]], kept[bundles.root(node->outputs[0])], needed);
    }
    round_up(needed);
    if (std::ranges::count(needed, false) > 0) kept[root] = std::move(needed);
  }
  return kept;
}

/// With its largest multipliers gone, a convolution may owe its kernels a longer shift. Doubling both is exact.
void restore_shift(lir::Conv& conv) {
  for (; conv.shift < 33 && std::ranges::max(conv.multiplier) < (1 << 30); ++conv.shift) {
    for (int32_t& multiplier : conv.multiplier) multiplier *= 2;
  }
}

/// Returns the weights that are left. A dropped input is constant, or its weights are zero.
lir::Tensor shrink_conv(lir::Conv& conv, lir::Tensor weights, int64_t zero_point, const ChannelBounds& x,
                        const Kept& inputs, const Kept& outputs) {
  const std::vector<int64_t> values = lir::values_of(weights);
  const int64_t row_length = std::ssize(values) / conv.out_channels;
  std::vector<int64_t> left;
  for (int64_t k = 0; k < std::ssize(values); ++k) {
    if (!keeps(outputs, k / row_length)) continue;
    if (conv.groups > 1 || keeps(inputs, k)) {
      left.push_back(values[k]);
    } else {
      conv.bias[k / row_length] += values[k] * (x[k % x.size()].low - zero_point);
    }
  }
  keep_only(conv.pad_value, inputs);
  keep_only(conv.bias, outputs);
  keep_only(conv.multiplier, outputs);
  conv.in_channels = std::ssize(conv.pad_value);
  conv.out_channels = std::ssize(conv.bias);
  if (conv.groups > 1) conv.groups = conv.in_channels;
  restore_shift(conv);
  weights.shape = {conv.out_channels, conv.rows.kernel, conv.columns.kernel, conv.in_channels / conv.groups};
  weights.data = lir::encode(left, lir::element_size(weights));
  return weights;
}

void shrink_channelwise(lir::Op& op, const Kept& kept) {
  std::visit(Overloaded{
                 [&](lir::Pool& pool) { pool.channels = kept_of(kept, pool.channels); },
                 [&](lir::Reduce& reduce) { reduce.axis.inner = kept_of(kept, reduce.axis.inner); },
                 [&](lir::Add& add) { add.shape = {kept_of(kept, add.shape[0])}; },
                 [&](lir::Rescale& rescale) {
                   if (rescale.axis.length == 1) {
                     rescale.axis = {.inner = kept_of(kept, rescale.axis.outer * rescale.axis.inner)};
                     return;
                   }
                   keep_only(rescale.multiplier, kept);
                   keep_only(rescale.offset, kept);
                   rescale.axis.length = std::ssize(rescale.offset);
                 },
                 [](auto&) {},
             },
             op);
}

void shrink_shape(Shape& shape, const Kept& kept) {
  const auto innermost = std::ranges::find_if(shape.rbegin(), shape.rend(), [](int64_t size) { return size > 1; });
  if (*innermost % std::ssize(kept) == 0) {
    *innermost = kept_of(kept, *innermost);
  } else {
    shape = {element_count(shape) / std::ssize(kept), std::ranges::count(kept, true)};
  }
}

}  // namespace

std::optional<Pruned> without_constant_channels(const lir::Program& program) {
  Bundles bundles(program);
  const std::vector<ChannelBounds> bounds = channel_bounds(program);
  const std::vector<Kept> kept = choose_channels(program, bundles, bounds);
  int64_t removed = 0;
  for (const Kept& channels : kept) removed += std::ranges::count(channels, false);
  if (removed == 0) return std::nullopt;

  Pruned pruned{program, removed};
  std::vector<lir::Tensor>& tensors = pruned.program.tensors;
  for (lir::Node& node : pruned.program.nodes) {
    const lir::TensorId x = node.inputs[0];
    const Kept& inputs = kept[bundles.root(x)];
    const Kept& outputs = kept[bundles.root(node.outputs[0])];
    if (outputs.size() > 1) shrink_shape(tensors[node.outputs[0]].shape, outputs);
    if (inputs.size() == 1 && outputs.size() == 1) continue;
    if (auto* conv = std::get_if<lir::Conv>(&node.op)) {
      // Other nodes may share the old weights.
      tensors.push_back(
          shrink_conv(*conv, tensors[node.inputs[1]], tensors[x].quantizer.zero_point, bounds[x], inputs, outputs));
      node.inputs[1] = static_cast<lir::TensorId>(tensors.size() - 1);
    } else {
      shrink_channelwise(node.op, outputs);
    }
  }
  drop_unused_tensors(pruned.program);
  lir::verify(pruned.program);
  return pruned;
}

}  // namespace itc::lowering
