#pragma once

#include "lowering/lower.hpp"
#include "lowering/rewrites.hpp"
#include "tests/lowering/model.hpp"

namespace itc::test {

/// Lowers and runs the graph, and checks each value against what the float interpreter makes of the program's own
/// operands, within a bound that follows from the scales.
void check_lowering(const Model& model, hir::Graph graph, const lowering::LoweringOptions& options = {});

/// Rewrites the graph, and checks that its results stay, that no shared tensor changes and that nothing is left to do.
lowering::RewriteCounts check_rewrites(hir::Graph& graph, const hir::Tensors& samples,
                                       const lowering::RewriteNames& switched_off = {});

}  // namespace itc::test
