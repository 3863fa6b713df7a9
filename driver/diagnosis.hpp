#pragma once

#include "driver/report.hpp"
#include "ir/hir/samples.hpp"
#include "quant/quantize.hpp"

namespace itc {

/// Gives the report's inputs and layers their ranges and their shares of the output error, and adds the advice.
void diagnose(const quant::Quantized& model, const hir::Samples& samples, Report& report);

}  // namespace itc
