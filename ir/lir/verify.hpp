#pragma once

#include "ir/lir/program.hpp"

namespace itc::lir {

/// Proves that the program is well formed, stays inside its tensors and cannot overflow. Throws InternalError.
void verify(const Program& program);

}  // namespace itc::lir
