#pragma once

#include <filesystem>
#include <string_view>

#include "ir/hir/graph.hpp"
#include "ir/lir/program.hpp"

namespace itc::arrays {

/// Writes each layer's integers as plain C arrays. `program` is the graph as lowered, or null if only its weights are
/// quantized; `prefix` is a C identifier.
void write(const hir::Graph& graph, const lir::Program* program, std::string_view prefix,
           const std::filesystem::path& file);

}  // namespace itc::arrays
