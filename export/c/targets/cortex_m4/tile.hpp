#pragma once

#include <functional>

#include "export/c/targets/cortex_m4/assembler.hpp"
#include "export/c/targets/cortex_m4/weight_format.hpp"

namespace itc::c::m4 {

/// The sums of a few pixels and channels, held in registers while 16-bit inputs and weights stream past.
struct Tile {
  static constexpr Reg kInputs = Reg::R0;
  static constexpr Reg kWeights = Reg::R1;

  WeightFormat format;
  int pixels = 2;
  int channels = 4;
  int64_t steps = 1;        ///< Pairs of inputs per pixel.
  int64_t pixel_bytes = 0;  ///< From one pixel's inputs to the next.
  int64_t unroll = 16;      ///< At most this many steps in a loop.
  /// For wide sums: each pixel's inputs are followed by their total, and this many times that is added to its sums.
  int32_t total_factor = 0;

  /// Word 1 is the upper one of a wide sum.
  [[nodiscard]] Reg sum(int pixel, int channel, int word = 0) const {
    return static_cast<Reg>(kRegisters - 1 - (channel * pixels + pixel) * format.sum_words() - word);
  }
  /// The registers that hold neither a pointer nor a sum.
  [[nodiscard]] std::vector<Reg> spare_registers() const {
    return registers(2, kRegisters - 2 - pixels * channels * format.sum_words());
  }
  [[nodiscard]] bool is_possible() const;

  /// Computes the sums, from biases before the weights or else from 0. It uses the frame's word at `frame_offset`,
  /// leaves kInputs as it was and returns the offset from kWeights of what follows the steps.
  int64_t write_sums(Assembler& a, bool has_biases, int64_t frame_offset) const;

  /// Adds the extra steps of a shared format, `count` on average. Takes and returns an offset from kWeights.
  int64_t write_extra_steps(Assembler& a, int64_t offset, double count) const;

  /// Separates the sums of a shared format.
  void write_separation(Assembler& a) const;

 private:
  void load_biases(Assembler& a) const;
};

}  // namespace itc::c::m4
