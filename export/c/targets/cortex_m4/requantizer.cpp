#include "export/c/targets/cortex_m4/requantizer.hpp"

#include <algorithm>
#include <bit>

namespace itc::c::m4 {
namespace {

/// The tightest saturating instruction that holds a quantizer's range, and the range that it leaves.
struct Saturation {
  explicit Saturation(const Quantizer& y) : is_signed(y.min < 0) {
    const int magnitude_bits = std::bit_width(static_cast<uint32_t>(std::max({y.max, -y.min - 1, 0})));
    bits = magnitude_bits + (is_signed ? 1 : 0);
    max = (1 << magnitude_bits) - 1;
    min = is_signed ? -max - 1 : 0;
  }

  bool is_signed;
  int bits = 0;
  int32_t min = 0;
  int32_t max = 0;
};

bool is_immediate(int32_t value) { return std::abs(value) <= 255; }

void limit(Assembler& a, Reg value, std::string_view condition, int32_t bound, Reg spare) {
  if (!is_immediate(bound)) a.set(spare, bound);
  const std::string operand = is_immediate(bound) ? fmt::format("#{}", bound) : format_as(spare);
  a.op("cmp {}, {}", value, operand);
  a.op("it {}", condition);
  a.op("mov{} {}, {}", condition, value, operand);
}

}  // namespace

bool Requantizer::is_short() const {
  return shift_ >= 33 && (int64_t{std::abs(2 * y_.zero_point + 1)} << (shift_ - 33)) < (1 << 30);
}

bool Requantizer::needs_spare() const {
  const Saturation saturation(y_);
  return shift_ < 33 || (saturation.min != y_.min && !is_immediate(y_.min)) ||
         (saturation.max != y_.max && !is_immediate(y_.max));
}

void Requantizer::write(Assembler& a, Reg sum, Reg multiplier, Reg offset, Reg spare) const {
  if (is_short()) {
    a.op("smmla {0}, {0}, {1}, {2}", sum, multiplier, offset);
    write_clamp(a, sum, final_shift(), y_, spare);
    return;
  }
  if (shift_ >= 33) {
    a.op("smmul {0}, {0}, {1}", sum, multiplier);
  } else {
    a.op("smull {1}, {0}, {0}, {2}", sum, spare, multiplier);
  }
  write_rounding(a, spare, sum, offset);
}

void Requantizer::write_wide(Assembler& a, Reg low, Reg high, Reg multiplier, Reg offset, Reg spare) const {
  a.op("umull {0}, {1}, {0}, {2}", low, spare, multiplier);
  a.op("mla {0}, {0}, {1}, {2}", high, multiplier, spare);
  write_rounding(a, low, high, offset);
}

void Requantizer::write_rounding(Assembler& a, Reg low, Reg high, Reg offset) const {
  if (is_short()) {
    a.op("qadd {0}, {0}, {1}", high, offset);
  } else if (shift_ >= 33) {
    a.op("add {0}, {1}, {0}, asr #{2}", high, offset, shift_ - 33);
  } else {
    // Limiting the high word keeps the shifted product within 2^30, which saturates any output.
    a.op("ssat {0}, #{1}, {0}", high, shift_ - 2);
    a.op("add {0}, {1}, {0}, lsl #{2}", high, offset, 33 - shift_);
    a.op("add {0}, {0}, {1}, lsr #{2}", high, low, shift_ - 1);
  }
  write_clamp(a, high, final_shift(), y_, low);
}

void write_clamp(Assembler& a, Reg value, int shift, const Quantizer& y, Reg spare) {
  const Saturation saturation(y);
  a.op("{0}sat {1}, #{2}, {1}{3}", saturation.is_signed ? 's' : 'u', value, saturation.bits,
       shift > 0 ? fmt::format(", asr #{}", shift) : "");
  if (saturation.min != y.min) limit(a, value, "lt", y.min, spare);
  if (saturation.max != y.max) limit(a, value, "gt", y.max, spare);
}

}  // namespace itc::c::m4
