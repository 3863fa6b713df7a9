#pragma once

#include <map>

#include "ir/hir/graph.hpp"
#include "ir/lir/program.hpp"

namespace itc::lowering {

struct LoweringOptions {
  bool channels_last_inputs = false;
  int accumulator_bits = 0;  ///< What the weights were constrained to, for the verifier to prove; 0 for nothing.
};

/// Where the integers of an HIR value are: the view has one stride per axis of the value.
struct Placement {
  lir::TensorId tensor = 0;
  lir::View view;
};

struct Lowered {
  lir::Program program;
  std::map<hir::ValueId, Placement> placements;  ///< Of the values that are stored whole.
};

/// Lowers a tidy graph in which every value in use has a quantizer, in any combination, and all weights have a grid.
/// The program is verified. Its Conv nodes stand in the order of the Conv, Linear and Recurrent nodes that they
/// compute.
[[nodiscard]] Lowered lower(const hir::Graph& graph, const LoweringOptions& options = {});

}  // namespace itc::lowering
