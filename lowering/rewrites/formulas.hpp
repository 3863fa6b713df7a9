#pragma once

// Elementwise nodes as formulas, which can be joined, and recognized by their values however they are spelled.

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "lowering/rewrites/editor.hpp"

namespace itc::lowering {

/// What a float Unary or scalar Affine computes, with its clamp.
[[nodiscard]] std::optional<hir::Formula> formula_of(const Editor& editor, const Node* node);

/// Appends steps whose variable is operand `variable` of `formula`, and returns the operand that holds their result.
int append_steps(hir::Formula& formula, const hir::Formula& steps, int variable);

[[nodiscard]] hir::Formula composed(hir::Formula inner, const hir::Formula& outer);

/// A value as a formula of another.
struct Derivation {
  ValueId source = 0;
  hir::Formula formula;
};

/// The ways to write a value as a formula of an earlier one, nearest first. The first is the value itself.
[[nodiscard]] std::vector<Derivation> derivations_of(const Editor& editor, ValueId value);

/// float64 numbers of both signs: dense where activations bend, and then out to where floats end.
[[nodiscard]] at::Tensor probe_points();

/// Whether they differ by no more than the rounding of a formula's constants explains.
[[nodiscard]] bool agrees(const at::Tensor& values, const at::Tensor& expected);

}  // namespace itc::lowering
