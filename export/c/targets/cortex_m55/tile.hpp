#pragma once

#include <functional>
#include <vector>

#include "export/c/targets/cortex_m55/requantizer.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c::m55 {

/// The sums of 2 pixels by 4 channels, or of 1 by 4 or 8, each in a general register that VMLADAVA adds to.
///
/// A block of channels is stored as its steps, then its biases, then its multipliers. A step has a vector of weights
/// for each channel, or for as many channels as have fields in a byte. The vectors of the last step may be short. The
/// last block ends at the last channel, and so may overlap the one before.
struct Tile {
  int pixels = 2;
  int channels = 4;
  int64_t depth = 1;
  int x_size = 1;
  int weight_bits = 8;        ///< 2, 4, 8 or 16.
  int64_t x_pixel_bytes = 0;  ///< From one pixel's inputs to the next.
  bool x_is_aligned = false;  ///< Each pixel's inputs start at a multiple of 4.
  int64_t unroll = 9;         ///< Steps per turn of a loop.

  int64_t outputs = 1;  ///< The channels of all blocks.
  int64_t y_pixel_bytes = 0;

  [[nodiscard]] int w_size() const { return weight_bits == 16 ? 2 : 1; }
  [[nodiscard]] int lane_size() const { return std::max(x_size, w_size()); }
  [[nodiscard]] int lanes() const { return 16 / lane_size(); }
  [[nodiscard]] int fields() const { return std::max(8 / weight_bits, 1); }
  [[nodiscard]] int64_t steps() const { return divide_up(depth, lanes()); }
  [[nodiscard]] int64_t blocks() const { return divide_up(outputs, channels); }
  [[nodiscard]] int64_t first_channel(int64_t block) const {
    return std::max<int64_t>(std::min(block * channels, outputs - channels), 0);
  }

  /// Where in its block the vector starts that has a channel's weights for a step.
  [[nodiscard]] int64_t vector_offset(int64_t step, int64_t channel) const;
  [[nodiscard]] int64_t block_bytes() const { return vector_offset(steps() - 1, channels) + 8 * channels; }

  /// Appends the blocks for the layer's channels from `first` on. `index` maps an element to its place among a
  /// channel's weights, if it has one.
  void pack(std::vector<int32_t>& words, const ConvLayer& layer, int64_t first,
            const std::function<std::optional<int64_t>(int64_t)>& index) const;

  /// `void tiles(const void *x, const void *weights, void *y, int32_t count)`
  [[nodiscard]] Routine write(const Requantizer& requantizer) const;

  /// The same for one pixel at a time, in less code.
  [[nodiscard]] Tile single() const;
};

}  // namespace itc::c::m55
