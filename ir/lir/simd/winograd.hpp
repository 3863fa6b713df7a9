#pragma once

// The layout and the weights of kernels/simd/winograd.h.

#include "ir/lir/simd/conv_layout.hpp"

namespace itc::lir::simd {

/// A layout that is exact and faster than the direct one, if there is any.
[[nodiscard]] std::optional<ConvLayout> lay_out_winograd(const Conv& op, const Tensor& w, ConvLayout direct);

/// Its time as a share of the direct kernel's.
[[nodiscard]] double winograd_share(const ConvLayout& layout);

/// One output's transformed 16-bit weights, as [point][input].
[[nodiscard]] Bytes winograd_row(const Tensor& w, const ConvLayout& layout, int64_t output);

}  // namespace itc::lir::simd
