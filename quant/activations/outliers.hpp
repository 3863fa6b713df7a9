#pragma once

#include <string>
#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"

namespace itc::quant {

/// The samples with stray input values limited: those that are over eight times as large as anything in 99 % of the
/// samples. One such value would otherwise set the scale of every tensor behind it. Each input affected gets a note.
[[nodiscard]] hir::Samples without_outliers(const hir::Graph& graph, const hir::Samples& samples,
                                            std::vector<std::string>& notes);

}  // namespace itc::quant
