#pragma once

#include "driver/candidate.hpp"
#include "driver/report.hpp"

namespace itc {

/// The model that the settings ask for. With --max-drop it is the smallest within that loss; with --flash the most
/// accurate that fits. Both search on the calibration samples. What was found goes to the report's notes, and a
/// budget that cannot be met to its failures.
[[nodiscard]] Candidate build_within_budgets(const hir::Graph& graph, const hir::Samples& samples, Report& report);

}  // namespace itc
