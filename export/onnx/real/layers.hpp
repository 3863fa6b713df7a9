#pragma once

// The operators that have weights or windows.

#include "export/onnx/real/site.hpp"

namespace itc::onnx_export {

void write(const hir::Conv& op, const Site& site);
void write(const hir::Linear& op, const Site& site);
void write(const hir::Recurrent& op, const Site& site);
void write(const hir::Pool& op, const Site& site);
void write(const hir::Resample& op, const Site& site);

}  // namespace itc::onnx_export
