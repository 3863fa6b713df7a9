#pragma once

#include "frontend/files/archive.hpp"

namespace itc::frontend {

/// Throws UserError for a TorchScript archive that LibTorch must not load. LibTorch verifies no checksum and no
/// tensor's bounds, parses by recursion, and runs some code as it loads.
void check_torchscript(const Archive& archive);

}  // namespace itc::frontend
