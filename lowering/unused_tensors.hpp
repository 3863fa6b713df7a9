#pragma once

#include <optional>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::lowering {

/// The new id of each old tensor that is left.
using TensorMap = std::vector<std::optional<lir::TensorId>>;

/// Drops the tensors that no node or port refers to.
TensorMap drop_unused_tensors(lir::Program& program);

}  // namespace itc::lowering
