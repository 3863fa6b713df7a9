#pragma once

#include "ir/lir/simd/vectors.hpp"

namespace itc::lir::simd {

inline constexpr int64_t kWinogradPoints = 36;

/// How kernels/simd/conv.h runs a Conv: what is staged at a time, and how the weights are cut into blocks.
struct ConvLayout {
  Vectors v;
  bool depthwise = false;
  int finish = ITC_FINISH_WIDE;
  int64_t x_size = 1;
  int64_t x_planes = 1;
  int64_t w_planes = 1;
  int64_t w_bits = 8;

  /// Few channels would leave lanes idle, so `fold` adjacent output pixels count as one with that many more channels.
  int64_t fold = 1;
  int64_t groups = 1;
  int64_t group_outputs = 1;
  int64_t vectors = 1;
  int64_t tap_rows = 1;
  int64_t tap_columns = 1;
  int64_t run = 1;

  /// A pointwise layer's pixels may be cut into rows of any length, so these can differ from the operator's.
  int64_t batch = 1;
  Window rows;
  Window columns;
  int64_t channels = 1;  ///< Of the input.
  int64_t band_rows = 1;

  /// If not 0, kernels/simd/winograd.h runs the layer, and multiplies this many patches at a time.
  int64_t patch_group = 0;

  /// The dot products that an output lane takes.
  [[nodiscard]] int64_t steps() const { return (patch_group > 0 ? kWinogradPoints : tap_rows * tap_columns) * run; }
  [[nodiscard]] int64_t block_outputs() const { return vectors / w_planes * v.lanes(); }
  [[nodiscard]] int64_t blocks() const { return groups * divide_up(group_outputs, block_outputs()); }
  [[nodiscard]] int64_t block_bytes() const { return steps() * vectors * v.lanes() * v.depth * w_bits / 8; }
  [[nodiscard]] int64_t band_pixels() const { return band_rows * columns.output / fold; }

  /// A staged line, in pixels of padding, of input and of padding again.
  [[nodiscard]] int64_t body() const { return std::clamp<int64_t>(reach() - columns.pad_before, 0, columns.input); }
  [[nodiscard]] int64_t right() const { return std::max<int64_t>(reach() - columns.pad_before - body(), 0); }
  [[nodiscard]] int64_t reach() const {
    return (columns.output - 1) * columns.stride + (columns.kernel - 1) * columns.dilation + 1;
  }

  [[nodiscard]] int64_t element_bytes() const { return depthwise ? 4 : v.staged_size(); }
  [[nodiscard]] int64_t line_bytes() const;
  /// The input rows from one of the `tap_rows` to the next. A depthwise layer's line holds several rows of a window.
  [[nodiscard]] int64_t tap_stride() const { return tap_rows == 1 ? 0 : rows.dilation * (depthwise ? v.depth : 1); }
  /// The input rows from one staged line to the next.
  [[nodiscard]] int64_t line_stride() const { return std::gcd(rows.stride, tap_stride()); }
  [[nodiscard]] int64_t lines() const;
  /// Has room for staging and for tiles to run over.
  [[nodiscard]] int64_t plane_bytes() const { return round_up(lines() * line_bytes() + 4 * v.bytes, 64); }
  [[nodiscard]] int64_t scratch_bytes() const;
  [[nodiscard]] double cycles() const;

  [[nodiscard]] int64_t patches() const { return divide_up(band_rows, 4) * divide_up(columns.output, 4); }
  [[nodiscard]] int64_t point_bytes() const { return round_up(2 * channels, v.bytes); }
  /// The large tiles that one block of weights serves in a band.
  [[nodiscard]] int64_t tiles() const {
    return patch_group > 0 ? divide_up(patches(), patch_group) : band_pixels() * x_planes / v.tile_rows(vectors);
  }
};

/// Completes a layout whose number formats are set. With `most_rows`, bands are whole rows of the operator's output and
/// divide it evenly. Nothing if the kernel cannot stage this layer.
[[nodiscard]] std::optional<ConvLayout> lay_out(const Conv& op, ConvLayout layout, int64_t most_rows);

}  // namespace itc::lir::simd
