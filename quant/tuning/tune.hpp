#pragma once

#include <vector>

#include "ir/hir/samples.hpp"
#include "quant/fidelity.hpp"
#include "quant/quantize.hpp"
#include "quant/widths.hpp"

namespace itc::quant {

/// Tunes all layers together toward the float model's outputs, and a classifier toward the samples' labels too.
[[nodiscard]] Quantized tune_model(Quantized model, const std::vector<Group>& groups, const hir::Samples& samples,
                                   const Fidelity& fidelity, const Options& options);

}  // namespace itc::quant
