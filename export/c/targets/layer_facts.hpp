#pragma once

// What the kernels of several cores need to know about a layer.

#include <cstdint>
#include <optional>

#include "export/c/targets/conv_layer.hpp"

namespace itc::c {

/// A sum of products with 8-bit inputs fits 16 bits if the magnitudes of its weights add up to no more.
constexpr int kHalfWordCapacity = 255;

/// The bits by which sums of up to `bound` must move up, so that requantizing them needs only the upper word of a
/// product; nothing if they have no room for that.
[[nodiscard]] std::optional<int> lift_for_high_product(int shift, int64_t bound);

/// The outputs at the end of an axis whose windows reach into the padding after it.
[[nodiscard]] int64_t outputs_past_end(const lir::Window& w);

[[nodiscard]] inline bool is_padded(const lir::Window& w) { return w.pad_before > 0 || outputs_past_end(w) > 0; }

/// The columns of a pointwise layer that takes all its pixels as one row.
[[nodiscard]] lir::Window flat_columns(const lir::Conv& op);

/// One pixel of padding, in the input's type.
[[nodiscard]] lir::Bytes pad_pixel(const ConvLayer& layer);

/// Whether a MatMul can run as a convolution whose 16-bit weights are b less its zero point.
[[nodiscard]] bool fits_tiles(const Site& site);

/// Bounds the magnitude of a MatMul's sums.
[[nodiscard]] int64_t matmul_bound(const Site& site);

/// Whether an Add reads two 8-bit tensors in order, writes a third, and shifts by less than a word.
[[nodiscard]] bool is_dense_byte_sum(const Site& site);

/// Whether the input and output have up to 16 bits, and a sum of this many inputs less their zero point fits 32.
[[nodiscard]] bool totals_fit_words(const Site& site, int64_t terms);

}  // namespace itc::c
