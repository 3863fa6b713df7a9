// Normalization and softmax that a model spells out as `x * f(sum(g(x)))`. The formulas f and g are known by their
// values, so every way to write them is found.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "lowering/lower/layout.hpp"
#include "lowering/rewrites/formulas.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

using hir::Function;
using ReduceKind = hir::Reduce::Kind;

/// A value that is a formula of a reduction, and broadcasts back along the reduced axes.
struct Statistic {
  ValueId source = 0;
  ReduceKind kind = ReduceKind::Sum;
  Shape axes;
  hir::Formula formula;
  double length = 1;  ///< How many elements each result covers.

  /// The formula's value where the elements have these means.
  [[nodiscard]] at::Tensor at_mean(const at::Tensor& means) const {
    return hir::compute(formula, kind == ReduceKind::Sum ? means * length : means);
  }
  [[nodiscard]] bool adds() const { return kind == ReduceKind::Sum || kind == ReduceKind::Mean; }
};

std::optional<Statistic> as_statistic(const Editor& editor, ValueId value) {
  constexpr int kDeepest = 16;
  hir::Formula formula;
  const Node* node = editor.writer(value);
  for (int depth = 0; node != nullptr && depth < kDeepest; ++depth, node = editor.writer(node->inputs[0])) {
    if (const auto* reduce = node->as<hir::Reduce>()) {
      Shape shape = editor.shape(node->outputs[0]);
      const int64_t dropped = std::ssize(shape) - editor[value].rank();
      if (dropped < 0 || element_count(shape) != element_count(editor[value].shape) ||
          !std::equal(shape.begin() + dropped, shape.end(), editor[value].shape.begin())) {
        return std::nullopt;
      }
      const auto length = static_cast<double>(element_count(permuted(editor[node->inputs[0]].shape, reduce->axes)));
      return Statistic{node->inputs[0], reduce->kind, reduce->axes, formula, length};
    }
    if (const std::optional<hir::Formula> inner = formula_of(editor, node)) {
      formula = composed(*inner, formula);
    } else if (node->as<hir::Reshape>() == nullptr) {
      break;
    }
  }
  return std::nullopt;
}

/// The ways to read a Mul or Div as x times a statistic.
std::vector<std::pair<ValueId, Statistic>> as_scaled(const Editor& editor, const Node& node) {
  const bool divides = is_binary(&node, Function::Div);
  std::vector<std::pair<ValueId, Statistic>> readings;
  if (!divides && !is_binary(&node, Function::Mul)) return readings;
  for (size_t side = divides ? 1 : 0; side < 2; ++side) {
    std::optional<Statistic> factor = as_statistic(editor, node.inputs[side]);
    if (!factor || !factor->adds() || !editor.is_float(factor->source)) continue;
    if (divides) factor->formula = composed(factor->formula, {{.function = Function::Reciprocal}});
    readings.emplace_back(node.inputs[1 - side], std::move(*factor));
  }
  return readings;
}

/// The x of `x - statistic(x)`, with that statistic.
std::optional<Statistic> as_offset(const Editor& editor, ValueId value, const Shape& axes) {
  const Node* node = editor.writer(value);
  if (!is_binary(node, Function::Sub)) return std::nullopt;
  std::optional<Statistic> offset = as_statistic(editor, node->inputs[1]);
  return offset && offset->source == node->inputs[0] && offset->axes == axes ? offset : std::nullopt;
}

/// The x of `x - mean(x)`.
std::optional<ValueId> uncentered(const Editor& editor, ValueId value, const Shape& axes) {
  const std::optional<Statistic> mean = as_offset(editor, value, axes);
  if (!mean || !mean->adds() || !agrees(mean->at_mean(probe_points()), probe_points())) return std::nullopt;
  return mean->source;
}

bool is_square_of(const Editor& editor, ValueId value, ValueId x) {
  const std::vector<Derivation> derivations = derivations_of(editor, value);
  const auto match = std::ranges::find(derivations, x, &Derivation::source);
  return match != derivations.end() && agrees(hir::compute(match->formula, probe_points()), probe_points().square());
}

/// A factor of `gain / sqrt(mean + epsilon)`.
struct InverseRoot {
  double gain = 1;
  double epsilon = 0;
};

std::optional<InverseRoot> as_inverse_root(const Statistic& factor) {
  const auto at_mean = [&](double mean) { return factor.at_mean(at::full({}, mean, at::kDouble)).item<double>(); };
  constexpr double kFar = 1e20;
  const double gain = at_mean(kFar) * std::sqrt(kFar);
  const double epsilon = std::pow(gain / at_mean(0), 2);
  if (!std::isnormal(gain) || !std::isfinite(epsilon)) return std::nullopt;
  // A tiny guard against zero may also be added after the root, or be a floor. That matters only near zero.
  const bool is_guard = epsilon <= 1.1e-10;
  const at::Tensor means = at::logspace(is_guard ? -2 : -12, 12, 97, 10, at::kDouble);
  const bool fits = at::allclose(factor.at_mean(means), gain * (means + epsilon).rsqrt(), is_guard ? 2e-4 : 1e-5, 0);
  return fits ? std::optional(InverseRoot{gain, epsilon}) : std::nullopt;
}

/// Normalize works on the last axes, and lowering makes the permutations free wherever memory allows.
ValueId add_normalize(Editor& editor, ValueId x, const Shape& axes, const InverseRoot& root) {
  const std::optional<ValueId> centered = uncentered(editor, x, axes);
  Shape order = model_order(editor[x].rank());
  std::ranges::stable_partition(order, [&](int64_t axis) { return !std::ranges::binary_search(axes, axis); });
  Shape back = model_order(editor[x].rank());
  std::ranges::sort(back, {}, [&](int64_t position) { return order[position]; });
  const Shape sizes = permuted(editor[x].shape, axes);
  const hir::Normalize op{centered.has_value(), std::max(root.epsilon, 1e-30), at::full(sizes, root.gain, at::kFloat),
                          at::zeros(sizes)};
  const ValueId rows = editor.add(hir::Permute{order}, {centered.value_or(x)});
  return editor.add(hir::Permute{back}, {editor.add(op, {rows})});
}

}  // namespace

bool recognize_norm(Editor& editor, Node& node) {
  for (const auto& [scaled, factor] : as_scaled(editor, node)) {
    // The learned gain may come before the division.
    const Node* gain = is_square_of(editor, factor.source, scaled) ? nullptr : editor.written_by<hir::Affine>(scaled);
    if (gain != nullptr && !is_all(gain->as<hir::Affine>()->shift, 0)) continue;
    const ValueId x = gain != nullptr ? gain->inputs[0] : scaled;
    const std::optional<InverseRoot> root = as_inverse_root(factor);
    if (!root || !is_square_of(editor, factor.source, x)) continue;
    const ValueId normalized = add_normalize(editor, x, factor.axes, *root);
    return editor.replace(node, gain != nullptr ? editor.add(gain->op, {normalized}) : normalized);
  }
  return false;
}

bool recognize_softmax(Editor& editor, Node& node) {
  if (const auto* softmax = node.as<hir::Softmax>()) {
    const std::optional<Statistic> offset = as_offset(editor, node.inputs[0], {softmax->axis});
    if (offset) editor.set_input(node, 0, offset->source);
    return offset.has_value();
  }
  for (const auto& [powers, factor] : as_scaled(editor, node)) {
    const Node* exp = editor.written_by<hir::Unary>(powers);
    if (exp == nullptr || factor.source != powers || factor.axes.size() != 1) continue;
    hir::Formula logits = exp->as<hir::Unary>()->formula;
    const hir::Step last = logits.back();
    logits.pop_back();
    const at::Tensor means = at::logspace(-3, 12, 61, 10, at::kDouble);
    if (last.function != Function::Exp || last.x != std::ssize(logits) ||
        !agrees(factor.at_mean(means) * means * factor.length, at::ones_like(means))) {
      continue;
    }
    const ValueId x = logits.empty() ? exp->inputs[0] : editor.add(hir::Unary{logits}, exp->inputs);
    return editor.replace(node, editor.add(hir::Softmax{factor.axes[0]}, {x}));
  }
  return false;
}

}  // namespace itc::lowering
