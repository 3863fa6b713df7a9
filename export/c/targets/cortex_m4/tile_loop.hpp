#pragma once

#include <string>
#include <utility>

#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/targets/cortex_m4/tile.hpp"

namespace itc::c::m4 {

/// Writes `void tiles(const void *strip, const void *weights, void *y, int32_t count)`, which computes and stores all
/// channels of `count` tiles' pixels. The weights are laid out as LayerWeights says.
class TileLoop {
 public:
  /// Code that runs rarely is kept short.
  static constexpr int64_t kTailUnroll = 6;

  struct Output {
    Requantizer requantizer;
    int64_t channels = 1;
    int size = 1;
    int64_t pixel_bytes = 0;
    bool multipliers_unscale = true;
    double extra_steps = 0;  ///< Per channel.
  };

  TileLoop(const Tile& tile, const Output& output);

  [[nodiscard]] double cycles(int64_t calls, int64_t tiles) const;
  [[nodiscard]] const Assembler& assembler() const { return a_; }
  [[nodiscard]] std::string define(Unit& unit) const;

 private:
  /// Takes the output pointer in r2, and leaves it there.
  void write_pixels();
  /// Returns the registers that hold the next output and, in a loop, the end of the outputs.
  std::pair<Reg, Reg> write_block(const Tile& tile, bool in_loop);

  Tile tile_;
  Output output_;
  Assembler a_;
  double call_cycles_ = 0;
};

}  // namespace itc::c::m4
