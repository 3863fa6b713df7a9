#pragma once

#include <cstdint>
#include <vector>

#include "export/c/targets/listing.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c::scalar {

/// The inner loop of kernels/scalar/tile.h: the sums of a few pixels for a block of channels. A block's weights are
/// stored element by element, as fields of words that start at the lowest bit.
struct Tile {
  int pixels = 1;
  int channels = 1;
  int lanes = 1;  ///< The pixels that share a word, and a multiplication.
  int weave = 1;  ///< See kernels/scalar/tile.h.
  int span = 1;   ///< The products that a lane's 16 bits must hold before they move to a wider sum.
  int weight_bits = 8;
  int direct_size = 0;  ///< If not 0, the one pixel is not staged, and its elements have this size.
  /// A word has the weights of four channels, each raised by 128, and is multiplied whole. With a span, the products of
  /// its even and of its odd bytes each share a word. Without, see kernels/scalar/linear.h.
  bool nested = false;
  int64_t depth = 1;
  int64_t unroll = 1;  ///< Elements per turn of the loop, at least.

  [[nodiscard]] int words() const { return pixels / lanes; }
  [[nodiscard]] int fields_per_word() const { return 32 / weight_bits; }
  [[nodiscard]] int64_t block_bytes() const { return 4 * divide_up(depth * channels, fields_per_word()); }
  [[nodiscard]] int64_t step_bytes() const { return direct_size != 0 ? direct_size : 4 * words(); }

  /// The elements of one turn of the loop, which takes whole spans and whole words of weights.
  [[nodiscard]] int64_t turn() const;
  /// 0 where a loop would not save code.
  [[nodiscard]] int64_t turns() const { return depth < 2 * turn() ? 0 : depth / turn(); }
};

/// What differs between the cores.
struct Core {
  bool has_high_product = false;
  /// Estimates for plain C, as multiples of the instructions and bytes that it takes on RV32.
  double cycles = 1;
  double code_size = 1;

  std::vector<Tile> paired_tiles;  ///< For 8-bit inputs and weights.
  std::vector<int> spans;
  std::vector<Tile> plain_tiles;
  int linear_channels = 1;
  int nested_channels = 4;
  std::vector<int> nested_spans;

  /// Writes `itc_dot`. Its estimate is for a call on this many blocks.
  Listing (*write_dot)(const Tile& tile, double blocks) = nullptr;
};

[[nodiscard]] const Core& cortex_m0();
[[nodiscard]] const Core& rv32();

}  // namespace itc::c::scalar
