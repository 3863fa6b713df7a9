#pragma once

#include <string>

#include "ir/hir/graph.hpp"

namespace itc::hir {

/// The graph's layers as `inspect` lists them: as JSON, and as a table for people.
[[nodiscard]] std::string describe_as_json(const Graph& graph);
[[nodiscard]] std::string describe_as_text(const Graph& graph);

}  // namespace itc::hir
