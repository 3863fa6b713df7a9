#pragma once

#include "export/c/targets/cortex_m4/strip.hpp"
#include "export/c/targets/cortex_m4/weight_format.hpp"

namespace itc::c::m4 {

/// The constants of a Winograd layer: the requantizer's offset, and then for each block of channels its weights and
/// each channel's bias and multiplier. The weights are stored transformed, 16 for each 9, or else as they are, to be
/// transformed into RAM a block at a time.
class WinogradWeights {
 public:
  static constexpr int kBlock = 4;
  static constexpr int kPositions = 16;

  /// A format of Bytes or Packed holds plain weights, and the others transformed ones.
  WinogradWeights(const WideStrip& strip, WeightFormat stored) : strip_(strip), stored_(stored) {}

  [[nodiscard]] bool is_plain() const {
    return stored_.kind == WeightFormat::Kind::Bytes || stored_.kind == WeightFormat::Kind::Packed;
  }
  /// What the tiles read.
  [[nodiscard]] WeightFormat transformed_format() const { return is_plain() ? WeightFormat{} : stored_; }
  /// The outputs' sums come out multiplied by 2 to this power.
  [[nodiscard]] int scale_bits() const { return 2 + (is_plain() ? stored_.scale_bits(0) : 0); }

  /// Pairs of input channels.
  [[nodiscard]] int64_t steps() const { return strip_.row_elements / 2; }
  /// These are for one block's weights.
  [[nodiscard]] int64_t transformed_bytes() const {
    return 4 * kPositions * transformed_format().words(kBlock, steps());
  }
  [[nodiscard]] int64_t stored_bytes() const {
    return is_plain() ? 4 * steps() * stored_.words(kBlock, kTaps) : transformed_bytes();
  }

  [[nodiscard]] std::vector<int32_t> pack(int32_t offset) const;

  /// Transforms one block of plain weights from r0 to r1. It uses every register.
  void write_transform(Assembler& a) const;

 private:
  static constexpr int kTaps = 9;

  [[nodiscard]] int32_t weight(int64_t channel, int64_t tap, int64_t element) const;
  void write_loads(Assembler& a, int channel) const;

  WideStrip strip_;
  WeightFormat stored_;
};

}  // namespace itc::c::m4
