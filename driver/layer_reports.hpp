#pragma once

#include <map>
#include <vector>

#include "driver/report.hpp"
#include "ir/hir/graph.hpp"
#include "ir/lir/program.hpp"

namespace itc {

/// One report for each layer of a quantized graph that does more than change a shape.
[[nodiscard]] std::vector<LayerReport> report_layers(const hir::Graph& graph,
                                                     const std::map<hir::ValueId, double>& sqnr);

[[nodiscard]] std::vector<LayerReport> report_inputs(const hir::Graph& graph);

/// Adds what each node of the program costs to its layer.
void add_costs(std::vector<LayerReport>& layers, const lir::Program& program, const c::Cost& cost);

/// The layers that cause the most error, in words.
[[nodiscard]] std::string blame(std::vector<LayerReport> layers);

}  // namespace itc
