#pragma once

#include <string>

#include "export/c/emit.hpp"
#include "export/c/plan.hpp"

namespace itc::c {

/// Adds a function for each node and each chain to the unit, and returns the statements that call them in order.
/// Fills in `costs`, which has one entry per node of the program.
[[nodiscard]] std::string write_steps(Unit& unit, const lir::Program& program, const Plan& plan, const Target& target,
                                      std::vector<NodeCost>& costs);

}  // namespace itc::c
