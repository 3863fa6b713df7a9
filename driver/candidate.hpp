#pragma once

#include <optional>

#include "driver/settings.hpp"
#include "export/c/emit.hpp"
#include "ir/hir/samples.hpp"
#include "lowering/constant_channels.hpp"
#include "lowering/lower.hpp"
#include "quant/quantize.hpp"

namespace itc {

/// One integer model, from quantizers to C. A search for bit widths builds several.
struct Candidate {
  quant::Quantized quantized;
  lowering::Lowered lowered;
  std::optional<lowering::Pruned> pruned;  ///< The lowered program without its constant channels, if it has any.
  std::optional<c::Source> source;         ///< If the C or its cost is asked for.

  [[nodiscard]] const lir::Program& program() const { return pruned ? pruned->program : lowered.program; }
};

/// `graph` is rewritten, and `settings` has its defaults filled in.
[[nodiscard]] Candidate build_candidate(const hir::Graph& graph, const hir::Samples& samples, const Settings& settings);

}  // namespace itc
