#pragma once

#include <random>

#include "ir/hir/samples.hpp"

namespace itc::quant {

/// New inputs for the float model to teach on, so that a few hundred samples are not learnt by heart: each is shifted
/// along its spatial axes and, in part, replaced by a piece of another.
[[nodiscard]] at::Tensor varied(const at::Tensor& samples, std::mt19937_64& random);

/// The samples, followed by varied copies of them.
[[nodiscard]] hir::Samples with_variations(const hir::Samples& samples, int copies);

}  // namespace itc::quant
