#pragma once

#include <map>

#include "driver/report.hpp"
#include "ir/hir/graph.hpp"
#include "ir/hir/samples.hpp"
#include "lowering/lower.hpp"

namespace itc {

/// Runs the float graph and the integer interpreter side by side.
[[nodiscard]] Accuracy measure_accuracy(const hir::Graph& graph, const lir::Program& program,
                                        const hir::Samples& samples);

/// The SQNR in dB of each value that the program stores, against the float twin of the graph that it was lowered from.
[[nodiscard]] std::map<hir::ValueId, double> measure_values(const hir::Graph& reference,
                                                            const lowering::Lowered& lowered,
                                                            const hir::Samples& samples);

}  // namespace itc
