#include "lowering/rewrites/formulas.hpp"

#include <ATen/ATen.h>

namespace itc::lowering {

std::optional<hir::Formula> formula_of(const Editor& editor, const Node* node) {
  if (node == nullptr || !editor.is_float(node->outputs[0])) return std::nullopt;
  hir::Formula formula;
  if (const auto* unary = node->as<hir::Unary>()) {
    formula = unary->formula;
  } else if (const auto* affine = node->as<hir::Affine>(); affine != nullptr && affine->scale.numel() == 1) {
    formula = {{hir::Function::Linear, affine->scale.item<double>(), affine->shift.item<double>()}};
  } else {
    return std::nullopt;
  }
  if (node->clamp == hir::Clamp{}) return formula;
  return composed(formula, {{hir::Function::Clamp, node->clamp.low, node->clamp.high}});
}

int append_steps(hir::Formula& formula, const hir::Formula& steps, int variable) {
  const int base = static_cast<int>(formula.size());
  const auto moved = [&](int operand) { return operand == 0 ? variable : base + operand; };
  for (hir::Step step : steps) {
    step.x = moved(step.x);
    step.y = hir::reads_two_operands(step.function) ? moved(step.y) : 0;
    formula.push_back(step);
  }
  return moved(static_cast<int>(steps.size()));
}

hir::Formula composed(hir::Formula inner, const hir::Formula& outer) {
  append_steps(inner, outer, static_cast<int>(inner.size()));
  return inner;
}

std::vector<Derivation> derivations_of(const Editor& editor, ValueId value) {
  constexpr size_t kDeepest = 8;
  std::vector<Derivation> derivations{{.source = value}};
  while (derivations.size() <= kDeepest) {
    const Node* node = editor.writer_with_any_clamp(derivations.back().source);
    const std::optional<hir::Formula> inner = formula_of(editor, node);
    if (!inner) break;
    derivations.push_back({node->inputs[0], composed(*inner, derivations.back().formula)});
  }
  return derivations;
}

at::Tensor probe_points() {
  static const at::Tensor points = [] {
    const at::Tensor positive =
        at::cat({at::linspace(0, 12, 389, at::kDouble), at::logspace(-6, 30, 145, 10, at::kDouble)});
    return at::cat({positive, -positive});
  }();
  return points;
}

bool agrees(const at::Tensor& values, const at::Tensor& expected) { return at::allclose(values, expected, 2e-5, 2e-5); }

}  // namespace itc::lowering
