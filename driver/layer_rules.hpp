#pragma once

#include "driver/report.hpp"
#include "ir/hir/graph.hpp"

namespace itc {

/// Turns the settings' patterns into widths by layer id, for a rewritten graph. Throws UserError for a pattern that
/// matches nothing.
void apply_layer_rules(const hir::Graph& graph, Settings& settings);

/// Notes the layers whose output could not get the width asked, as it shares another's quantizer or has a trained one.
void note_unmet_rules(Report& report);

}  // namespace itc
