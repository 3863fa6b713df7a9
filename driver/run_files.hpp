#pragma once

// The files that a run of the integer model writes. Each appears whole or not at all, and replaces only our own.

#include "driver/integer_model.hpp"

namespace itc {

/// Writes what run_samples returns, without holding it. Returns each array's name and shape.
std::vector<std::pair<std::string, Shape>> run_to_npz(const lir::Program& program, const hir::Samples& samples,
                                                      bool raw, const std::filesystem::path& file);

/// Writes the inputs and every computed tensor of the first sample, as a TensorFolder. Returns how many there are.
int64_t dump_tensors(const lir::Program& program, const hir::Samples& samples, const std::filesystem::path& folder);

}  // namespace itc
