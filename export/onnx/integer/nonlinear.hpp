#pragma once

// The operators that are built on tables, and normalization.

#include "export/onnx/integer/site.hpp"

namespace itc::onnx_export {

void write(const lir::Table& op, const IntegerSite& site);
void write(const lir::Softmax& op, const IntegerSite& site);
void write(const lir::Normalize& op, const IntegerSite& site);
void write(const lir::Recurrent& op, const IntegerSite& site);

}  // namespace itc::onnx_export
