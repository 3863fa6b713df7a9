#include "lowering/lower/builder.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/error.hpp"
#include "ir/hir/integers.hpp"

namespace itc::lowering {
namespace {

/// As hir::quantize, but for integers too, and without widening a large table to 64 bits.
at::Tensor quantized(const at::Tensor& reals, const Quantizer& quantizer) {
  const bool is_short = reals.is_floating_point() && quantizer.bits <= 16;
  at::Tensor steps = reals.to(is_short ? at::kFloat : at::kDouble) / quantizer.scale;
  return steps.round_().add_(quantizer.zero_point).nan_to_num_(quantizer.min).clamp_(quantizer.min, quantizer.max);
}

}  // namespace

bool same_grid(const Quantizer& a, const Quantizer& b) {
  return a.scale == b.scale && a.zero_point == b.zero_point && lir::type_for_bits(a.bits) == lir::type_for_bits(b.bits);
}

Quantizer within(Quantizer quantizer, double low, double high) {
  if (quantizer.bits <= 16) return quantizer;
  const auto limited = [min = quantizer.min, max = quantizer.max, zero = quantizer.zero_point](double steps) {
    return static_cast<int32_t>(std::clamp<double>(steps + zero, min, max));
  };
  quantizer.min = limited(std::floor(std::min(low, 0.0)));
  quantizer.max = limited(std::ceil(std::max(high, 0.0)));
  return quantizer;
}

FixedPoint fit_factor(double factor, double bound, const Quantizer& output) {
  return fit_factors({&factor, 1}, {&bound, 1}, output.bits);
}

Builder::Builder(const hir::Graph& graph) : graph_(graph), edges_(graph) {}

void Builder::begin(const hir::Node& node) {
  node_ = &node;
  layer_ = node.layer < std::ssize(graph_.layers) ? graph_.layers[node.layer].id : hir::name_of(node.op);
}

Quantizer Builder::target() const {
  // Only an output that nothing reads, such as the sequence of an LSTM, can lack a quantizer.
  const Quantizer full = output_value().quantizer.value_or(Quantizer{});
  Quantizer narrowed = full;
  narrowed.min = full.quantize(node_->clamp.low);
  narrowed.max = full.quantize(node_->clamp.high);
  return narrowed;
}

void Builder::define(const Operand& result, size_t index) {
  const hir::ValueId id = node_->outputs[index];
  if (edges_.readers[id].empty() && !edges_.is_output[id]) return;
  ensure(graph_[id].quantizer.has_value(), "a result of layer {} has no quantizer", layer_);
  ensure(result.layout.shape() == graph_[id].shape, "lowering changed the shape of layer {}", layer_);
  operands[id] = converted(result, index == 0 ? target() : *graph_[id].quantizer);
}

const hir::Node* Builder::only_reader() const {
  const std::optional<int> reader = edges_.only_reader(node_->outputs[0]);
  return reader && node_->clamp == hir::Clamp{} ? &graph_.nodes[*reader] : nullptr;
}

Operand Builder::operand(hir::ValueId id) {
  if (const auto known = operands.find(id); known != operands.end()) return known->second;
  const hir::Value& value = graph_[id];
  ensure(value.is_constant() && value.quantizer, "layer {} reads a value that has no integers", layer_);
  const at::Tensor integers = quantized(value.constant, *value.quantizer);
  const Quantizer own = value.quantizer->bits <= 16
                            ? *value.quantizer
                            : within(*value.quantizer, integers.min().item<double>(), integers.max().item<double>());
  return operands[id] = add_constant("constant", integers, own);
}

Operand Builder::add_tensor(const std::string& name, const Quantizer& quantizer, Layout layout) {
  std::string unique = name;
  while (!name_uses_.emplace(unique, 0).second) unique = fmt::format("{}_{}", name, ++name_uses_[name]);
  program.tensors.push_back({.name = unique, .shape = layout.stored_shape(), .quantizer = quantizer});
  return {static_cast<lir::TensorId>(program.tensors.size() - 1), std::move(layout)};
}

Operand Builder::add_constant(std::string_view role, const at::Tensor& integers, const Quantizer& quantizer) {
  const at::Tensor stored = integers.to(hir::scalar_type(lir::type_for_bits(quantizer.bits))).contiguous();
  const std::span bytes(static_cast<const std::byte*>(stored.const_data_ptr()), stored.nbytes());
  const size_t hash = std::hash<std::string_view>()({static_cast<const char*>(stored.const_data_ptr()), bytes.size()});
  const Layout layout = dense_layout(stored.sizes().vec());
  for (auto [entry, end] = constants_by_hash_.equal_range(hash); entry != end; ++entry) {
    const lir::Tensor& known = program.tensors[entry->second];
    if (known.quantizer == quantizer && known.shape == layout.shape() && std::ranges::equal(known.data, bytes)) {
      return {entry->second, layout};
    }
  }
  Operand result = add_tensor(fmt::format("{}_{}", layer_, role), quantizer, layout);
  program.tensors.back().data.assign(bytes.begin(), bytes.end());
  constants_by_hash_.emplace(hash, result.tensor);
  return result;
}

Operand Builder::emit(lir::Op op, std::vector<lir::TensorId> inputs, const Quantizer& quantizer, Layout layout) {
  program.nodes.push_back({.layer = layer_, .op = std::move(op), .inputs = std::move(inputs)});
  return emit_output(quantizer, std::move(layout));
}

Operand Builder::emit_output(const Quantizer& quantizer, Layout layout) {
  Operand result = add_tensor(layer_, quantizer, std::move(layout));
  program.nodes.back().outputs.push_back(result.tensor);
  return result;
}

bool Builder::is_whole(const Operand& x, const Runs& walk) const {
  const int64_t count = program.tensors[x.tensor].count();
  return count == 1 ? walk.empty() : walk == Runs{{count, 1}};
}

Operand Builder::copied(const Operand& x, const Runs& walk, Layout result) {
  if (is_whole(x, walk)) return {x.tensor, std::move(result)};
  const auto [copy, is_new] = copies_.try_emplace({x.tensor, x.layout.offset, walk});
  if (is_new) {
    const Runs runs = walk.empty() ? Runs{{1, 1}} : walk;
    const lir::Copy op{sizes_of(runs), view_of(x.layout.offset, runs)};
    if (is_constant(x)) {
      const at::Tensor viewed =
          hir::elements_of(program.tensors[x.tensor]).as_strided(op.shape, op.x.strides, op.x.offset);
      copy->second = add_constant("constant", viewed.reshape(result.stored_shape()), quantizer(x)).tensor;
    } else {
      copy->second = emit(op, {x.tensor}, quantizer(x), result).tensor;
    }
  }
  return {copy->second, std::move(result)};
}

bool Builder::is_arranged(const Operand& x, const Shape& order) const {
  return is_whole(x, permuted(x.layout, order).walk());
}

Operand Builder::arranged(const Operand& x, const Shape& order) {
  return copied(x, permuted(x.layout, order).walk(), dense_layout(x.layout.shape(), order));
}

Operand Builder::packed(const Operand& x) {
  Packing packing = packing_of(x.layout);
  return copied(x, packing.walk, std::move(packing.layout));
}

Operand Builder::converted(const Operand& x, const Quantizer& to) {
  const Quantizer from = quantizer(x);
  if (same_grid(from, to) && from.min >= to.min && from.max <= to.max) return x;
  const Operand whole = packed(x);
  for (auto [entry, end] = conversions_.equal_range(whole.tensor); entry != end; ++entry) {
    if (entry->second.first == to) return {entry->second.second, whole.layout};
  }
  const lir::Tensor& source = program.tensors[whole.tensor];
  lir::TensorId result = 0;
  if (source.is_constant()) {
    const at::Tensor steps = hir::elements_of(source).view(source.shape).to(from.bits <= 16 ? at::kFloat : at::kDouble);
    result = add_constant("constant", quantized((steps - from.zero_point) * from.scale, to), to).tensor;
  } else {
    const Line line{.slope = static_cast<double>(from.scale) / to.scale};
    result = rescaled(whole, {.inner = source.count()}, {&line, 1}, to).tensor;
  }
  conversions_.emplace(whole.tensor, std::pair(to, result));
  return {result, whole.layout};
}

Operand Builder::rescaled(const Operand& x, const lir::Axis& axis, std::span<const Line> lines, Quantizer to) {
  const Quantizer from = quantizer(x);
  double low = 0;
  double high = 0;
  for (const Line& line : lines) {
    for (const double end : {from.min, from.max}) {
      const double steps = line.slope * (end - from.zero_point) + line.intercept;
      low = std::min(low, steps);
      high = std::max(high, steps);
    }
  }
  FixedPoint fit = fit_lines(lines, from, to);
  return emit(lir::Rescale{axis, std::move(fit.multipliers), std::move(fit.offsets), fit.shift}, {x.tensor},
              within(to, low, high), x.layout);
}

}  // namespace itc::lowering
