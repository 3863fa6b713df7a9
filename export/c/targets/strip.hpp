#pragma once

// Convolution with kernels/strip.h. A core supplies the layout of a column, and the functions that fill and read it.

#include <functional>
#include <memory>

#include "export/c/targets/layer_facts.hpp"
#include "export/c/targets/listing.hpp"

namespace itc::c {

/// The inputs under a run of output pixels, column by column. The window of each pixel is then one run of elements,
/// which it shares with its neighbours: an input is copied once per kernel row.
///
/// With dilation, the output pixels that are `phases` apart form an undilated convolution over every
/// `column_step`-th input column.
struct Strip {
  /// `extra_rows` lie below the kernel's, for more than one output row at a time.
  Strip(const ConvLayer& layer, const lir::Window& columns, int64_t extra_rows = 0);

  [[nodiscard]] int64_t column_count(int64_t pixels) const { return (pixels - 1) * stride + columns.kernel; }
  [[nodiscard]] int64_t bytes(int64_t pixels) const { return column_count(pixels) * column_bytes + slack_bytes; }
  /// From one pixel's window to the next.
  [[nodiscard]] int64_t pixel_bytes() const { return stride * column_bytes; }
  [[nodiscard]] int64_t padded_columns() const;

  /// The output pixels of one phase of a row. The first phase has the most.
  [[nodiscard]] int64_t phase_pixels(int64_t phase) const;
  /// Those of a row that do not fill a tile.
  [[nodiscard]] int64_t single_pixels(int64_t tile_pixels) const;
  /// From one output pixel of a phase to the next.
  [[nodiscard]] int64_t y_pixel_bytes() const { return phases * layer.op.out_channels * layer.y_size; }

  const ConvLayer& layer;
  lir::Window columns;
  int64_t kernel_rows;
  int64_t column_step;
  int64_t phases;
  int64_t stride;  ///< In columns of the strip.
  /// The core sets these. The slack is what it may touch past the last column.
  int64_t column_bytes = 0;
  int64_t slack_bytes = 0;
};

/// Runs tiles over a row, a strip of `segment` pixels at a time.
struct StripDriver {
  Strip strip;
  /// `void gather(const void *const *rows, int32_t offset, void *strip, int32_t count)` copies `count` columns from a
  /// byte offset into each row.
  Routine gather;
  int64_t segment = 1;
  int64_t tile_pixels = 1;

  /// The strips of one row of one group.
  [[nodiscard]] int64_t strips() const;
  /// What one row of one group takes outside its tiles.
  [[nodiscard]] double cycles() const;
  /// Bounds the C around the gather and the tiles.
  [[nodiscard]] int64_t code_bytes() const;
  /// Kernel::lead, for a layer of one row, one group and one phase.
  [[nodiscard]] int64_t lead() const;
  [[nodiscard]] int64_t stack_bytes() const { return 112 + 4 * strip.kernel_rows; }

  /// `tiles` and `singles` name functions, and `rows` is the list of input rows.
  [[nodiscard]] std::string write(Unit& unit, const Operands& operands, const std::string& rows,
                                  const std::vector<int32_t>& weights, const std::string& tiles,
                                  const std::string& singles) const;
};

/// Adds `void tiles(const void *strip, const void *weights, void *y, int32_t count)`, and returns its name.
[[nodiscard]] std::string define_tiles(Unit& unit, const Listing& code);

/// One way to compute a layer from a strip.
struct StripConv {
  std::shared_ptr<const ConvLayer> layer;
  Strip strip;
  bool flat = false;  ///< The strip has `flat_columns`.
  int64_t tile_pixels = 1;
  Routine gather;
  Routine tiles;    ///< Computes and stores all of a group's channels for the pixels of `count` tiles.
  Routine singles;  ///< Likewise for one pixel at a time, unless every tile is full.
  int64_t weight_bytes = 0;
  std::function<std::vector<int32_t>()> pack;  ///< Groups take equal parts.
};

/// Offers strips of a few lengths: a longer one costs RAM and saves calls.
void offer_segments(const StripConv& conv, std::vector<Kernel>& kernels);

}  // namespace itc::c
