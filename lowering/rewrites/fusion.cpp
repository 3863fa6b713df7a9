// Rules that turn several elementwise nodes into one, or into none.

#include <ATen/ATen.h>

#include <algorithm>

#include "lowering/rewrites/formulas.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

using hir::Function;

/// Joining copies the steps so far, and this limit keeps that linear.
constexpr size_t kLongestFormula = 256;

bool needs_table(const hir::Formula& formula) {
  return std::ranges::any_of(formula, [](const hir::Step& step) {
    return step.function != Function::Linear && step.function != Function::Clamp;
  });
}

bool replace_by_formula(Editor& editor, const Node& node, hir::Formula formula, ValueId source) {
  return formula.size() <= kLongestFormula &&
         editor.replace(node, editor.add(hir::Unary{std::move(formula)}, {source}));
}

/// A Binary whose operands are both formulas of one value.
bool fuse_branches(Editor& editor, const Node& node, Function function) {
  if (!editor.is_float(node.outputs[0])) return false;
  const std::vector<Derivation> right = derivations_of(editor, node.inputs[1]);
  for (const Derivation& left : derivations_of(editor, node.inputs[0])) {
    const auto match = std::ranges::find(right, left.source, &Derivation::source);
    if (match == right.end()) continue;
    hir::Formula formula;
    const int x = append_steps(formula, left.formula, 0);
    const int y = append_steps(formula, match->formula, 0);
    formula.push_back({.function = function, .x = x, .y = y});
    return replace_by_formula(editor, node, std::move(formula), left.source);
  }
  return false;
}

/// Joins a node with the one before it, if that is a table or `even_lines` is set.
bool fuse_chain(Editor& editor, const Node& node, bool even_lines) {
  const Node* before = editor.writer_with_any_clamp(node.inputs[0]);
  if (!editor.has_one_reader(node.inputs[0])) return false;
  const std::optional<hir::Formula> outer = formula_of(editor, &node);
  const std::optional<hir::Formula> inner = outer ? formula_of(editor, before) : std::nullopt;
  return inner && (even_lines || needs_table(*inner)) &&
         replace_by_formula(editor, node, composed(*inner, *outer), before->inputs[0]);
}

/// Whether a clamp of the node's result equals a clamp of its inputs.
bool commutes_with_clamp(const Node& node) {
  return hir::only_moves_data(node.op) && !is_any_of<hir::Pad, hir::Compact, hir::Unique>(node);
}

/// Finds the nodes that can clamp a value as they compute it.
bool find_clampers(const Editor& editor, ValueId value, std::vector<Node*>& clampers) {
  Node* node = editor.writer_with_any_clamp(value);
  if (node == nullptr || !editor.has_one_reader(value)) return false;
  const size_t found = clampers.size();
  const auto passes_to = [&](ValueId input) { return find_clampers(editor, input, clampers); };
  if (node->clamp == hir::Clamp{}) {
    if (commutes_with_clamp(*node) && passes_to(node->inputs[0])) return true;
    if (node->as<hir::Concat>() != nullptr && std::ranges::all_of(node->inputs, passes_to)) return true;
  }
  clampers.resize(found);
  clampers.push_back(node);
  return is_any_of<hir::Conv, hir::Linear, hir::MatMul, hir::Affine, hir::Binary, hir::Pool, hir::Resample, hir::Reduce,
                   hir::Softmax, hir::Normalize>(*node);
}

}  // namespace

bool fuse_formula(Editor& editor, Node& node) {
  const auto* binary = node.as<hir::Binary>();
  return binary != nullptr ? fuse_branches(editor, node, binary->function) : fuse_chain(editor, node, false);
}

bool fuse_into_table(Editor& editor, Node& node) { return fuse_chain(editor, node, true); }

bool name_formula(Editor& editor, Node& node) {
  auto* unary = node.as<hir::Unary>();
  if (unary == nullptr || unary->formula.size() < 2 || !editor.is_float(node.outputs[0])) return false;
  const at::Tensor points = probe_points();
  const at::Tensor values = hir::compute(unary->formula, points);
  for (const Function function : {Function::Gelu, Function::GeluTanh, Function::Silu, Function::Mish,
                                  Function::HardSwish, Function::HardSigmoid, Function::Sigmoid, Function::Tanh}) {
    if (agrees(values, hir::compute(hir::Step{.function = function}, points))) {
      unary->formula = {{.function = function}};
      return true;
    }
  }
  return false;
}

bool fuse_clamp(Editor& editor, Node& node) {
  const auto* unary = node.as<hir::Unary>();
  if (unary == nullptr || unary->formula.size() > 1 || !editor.is_float(node.outputs[0])) return false;
  const hir::Step step = unary->formula[0];
  std::vector<Node*> clampers;
  if (step.function != Function::Clamp || step.p > step.q || !find_clampers(editor, node.inputs[0], clampers)) {
    return false;
  }
  const auto limited = [&](float limit) { return static_cast<float>(std::clamp<double>(limit, step.p, step.q)); };
  for (Node* clamper : clampers) clamper->clamp = {limited(clamper->clamp.low), limited(clamper->clamp.high)};
  return editor.replace(node, node.inputs[0]);
}

}  // namespace itc::lowering
