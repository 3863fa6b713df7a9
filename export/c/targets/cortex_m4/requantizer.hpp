#pragma once

#include "export/c/targets/cortex_m4/assembler.hpp"

namespace itc::c::m4 {

/// Writes clamp(round_shift(sum * multiplier, shift) + zero point) for a 32-bit sum, in two instructions as a rule.
class Requantizer {
 public:
  Requantizer(int shift, const lir::Tensor& y) : shift_(shift), y_(y.quantizer) {}

  [[nodiscard]] bool is_possible() const { return shift_ >= 4 && y_.bits <= 16; }

  /// The zero point and the half that rounds, which `write` wants in a register.
  [[nodiscard]] int32_t offset() const { return (2 * y_.zero_point + 1) * (1 << (final_shift() - 1)); }

  /// Whether `write` uses its spare register.
  [[nodiscard]] bool needs_spare() const;

  /// Leaves the result in `sum`.
  void write(Assembler& a, Reg sum, Reg multiplier, Reg offset, Reg spare) const;
  /// The same for a sum of 64 bits. It always uses `spare`, and leaves the result in `high`.
  void write_wide(Assembler& a, Reg low, Reg high, Reg multiplier, Reg offset, Reg spare) const;

 private:
  /// Takes the product, and leaves the result in `high`. `low` is read only for a shift below 33.
  void write_rounding(Assembler& a, Reg low, Reg high, Reg offset) const;

  /// The high word of the product holds all that matters, and has room for the offset.
  [[nodiscard]] bool is_short() const;
  [[nodiscard]] int final_shift() const { return is_short() ? shift_ - 32 : 1; }

  int shift_;
  Quantizer y_;
};

/// Writes clamp(value >> shift), for a shift below 32. Outputs of up to 8 bits leave `spare` alone.
void write_clamp(Assembler& a, Reg value, int shift, const Quantizer& y, Reg spare);

}  // namespace itc::c::m4
