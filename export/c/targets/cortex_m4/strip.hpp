#pragma once

#include <optional>

#include "export/c/targets/conv_layer.hpp"
#include "export/c/targets/cortex_m4/assembler.hpp"

namespace itc::c::m4 {

/// The inputs under a run of output pixels, widened to 16 bits as [column][kernel row][channel]. The window of each
/// pixel is then one run of elements, which it shares with its neighbours: an input is widened once per kernel row.
///
/// With dilation, the output pixels that are `phases` apart form an undilated convolution over every
/// `column_step`-th input column.
struct Strip {
  /// `extra_rows` lie below the kernel's, for more than one output row at a time.
  Strip(const ConvLayer& layer, const lir::Window& columns, int64_t extra_rows = 0);

  /// Where in a channel's weights the one for an element of the window is; nothing for a gap.
  [[nodiscard]] std::optional<int64_t> weight_index(int64_t element) const;

  [[nodiscard]] int64_t column_count(int64_t pixels) const { return (pixels - 1) * stride + columns.kernel; }
  [[nodiscard]] int64_t bytes(int64_t pixels) const { return 2 * column_count(pixels) * column_elements + 2; }
  /// From one pixel's window to the next.
  [[nodiscard]] int64_t pixel_bytes() const { return 2 * stride * column_elements; }
  [[nodiscard]] int64_t window_pairs() const { return (columns.kernel * column_elements + 1) / 2; }

  [[nodiscard]] int64_t padded_columns() const;

  /// Writes `void gather(const void *const *rows, int32_t offset, void *strip, int32_t count)`, which widens `count`
  /// columns from a byte offset into each row. Its estimate is for `count` columns.
  [[nodiscard]] Assembler write_gather(double count) const;

  const ConvLayer& layer;
  lir::Window columns;
  int64_t kernel_rows;
  int64_t column_step;
  int64_t phases;
  int64_t stride;  ///< In columns of the strip.
  int64_t row_elements;
  int64_t column_elements;
};

/// Runs tiles over a row, a strip of `segment` pixels at a time, with kernels/cortex_m4/conv.h.
struct StripDriver {
  static constexpr int64_t kCodeBytes = 440;

  Strip strip;
  int64_t segment = 1;
  int64_t tile_pixels = 1;

  /// The strips of one row of one group.
  [[nodiscard]] int64_t strips() const;
  /// What one row of one group takes outside its tiles.
  [[nodiscard]] double cycles() const;
  [[nodiscard]] int64_t stack_bytes() const { return 112 + 4 * strip.kernel_rows; }

  /// `tiles` and `singles` name functions, and `rows` is the list of input rows.
  [[nodiscard]] std::string write(Unit& unit, const Operands& operands, const std::string& rows,
                                  const std::vector<int32_t>& weights, const std::string& tiles,
                                  const std::string& singles) const;
};

}  // namespace itc::c::m4
