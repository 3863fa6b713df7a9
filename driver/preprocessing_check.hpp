#pragma once

#include <optional>
#include <string>

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"

namespace itc {

/// A warning, if the samples give the first BatchNorm far other statistics than it saw in training. Takes the graph as
/// imported.
[[nodiscard]] std::optional<std::string> check_preprocessing(const hir::Graph& graph, const hir::Samples& samples);

}  // namespace itc
