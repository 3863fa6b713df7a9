#include <algorithm>
#include <cmath>

#include "export/c/cut.hpp"
#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "ir/lir/bounds.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

/// r0 and r1 point to the inputs, and r2 to the output.
constexpr Reg kEnd = R3;

/// Writes the next few elements.
using ElementWriter = std::function<void(Assembler&, int64_t count)>;

constexpr Reg kLow = R8;
constexpr Reg kValue = R9;
constexpr Reg kMultipliers = R10;
constexpr Reg kOffset = R11;

/// Each element is one SMLAD on a word that holds a and b.
void write_bytes(Assembler& a, const lir::Add& op, const Quantizer& y, int64_t count) {
  const auto finish = [&](int64_t index) {
    a.op("smlad {0}, {0}, {1}, {2}", kValue, kMultipliers, kOffset);
    write_clamp(a, kValue, op.shift, y, R12);
    a.store(kValue, R2, index, 1);
  };
  const auto step_at = [&](int64_t i) { return i + 4 <= count ? 4 : 1; };
  LoadQueue loads(a, registers(4, 4));
  for (int64_t i = 0; i < count; i += step_at(i)) {
    for (const Reg input : {R0, R1}) loads.queue(input, i, step_at(i));
  }
  LoadQueue::Id id = 0;
  for (int64_t i = 0; i < count; i += step_at(i), id += 2) {
    const Reg u = loads.get(id);
    const Reg v = loads.get(id + 1);
    if (step_at(i) == 1) {
      a.op("pkhbt {}, {}, {}, lsl #16", kValue, u, v);
      finish(i);
    } else {
      a.op("pkhbt {}, {}, {}, lsl #16", kLow, u, v);
      a.op("pkhtb {1}, {0}, {1}, asr #16", v, u);
      for (int k = 0; k < 4; ++k) {
        a.op("sxtb16 {}, {}{}", kValue, k < 2 ? kLow : u, k % 2 == 1 ? ", ror #8" : "");
        finish(i + k);
      }
    }
    loads.release(id);
    loads.release(id + 1);
  }
}

constexpr Reg kMultiplierA = R10;
constexpr Reg kMultiplierB = R11;
constexpr Reg kOffsetLow = R12;
constexpr Reg kOffsetHigh = Lr;

/// Sums of 64 bits, which fit a word once they are shifted.
void write_wide(Assembler& a, const Site& site, int64_t count) {
  const int shift = std::get<lir::Add>(site.node.op).shift;
  const int y_size = lir::element_size(site.output());
  LoadQueue loads(a, registers(4, 4));
  for (int64_t i = 0; i < count; ++i) {
    for (const int k : {0, 1}) {
      const int size = lir::element_size(site.input(k));
      loads.queue(k == 0 ? R0 : R1, i * size, size);
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    a.op("smull {}, {}, {}, {}", kLow, kValue, loads.get(2 * i), kMultiplierA);
    a.op("smlal {}, {}, {}, {}", kLow, kValue, loads.get(2 * i + 1), kMultiplierB);
    a.op("adds {0}, {0}, {1}", kLow, kOffsetLow);
    a.op("adc {0}, {0}, {1}", kValue, kOffsetHigh);
    if (shift < 32) {
      a.op("lsl {0}, {0}, #{1}", kValue, 32 - shift);
      a.op("orr {0}, {0}, {1}, lsr #{2}", kValue, kLow, shift);
    }
    write_clamp(a, kValue, std::max(shift - 32, 0), site.output().quantizer, kLow);
    a.store(kValue, R2, i * y_size, y_size);
    loads.release(2 * i);
    loads.release(2 * i + 1);
  }
}

/// `a` has set the constants.
Kernel make_kernel(const Site& site, Assembler a, int64_t unroll, const ElementWriter& write_elements) {
  const int64_t count = site.output().count();
  const int64_t looped = count / unroll * unroll;
  if (looped > 0) {
    a.add(kEnd, R0, looped * lir::element_size(site.input(0)));
    const auto body = [&] {
      write_elements(a, unroll);
      a.add(R0, R0, unroll * lir::element_size(site.input(0)));
      a.add(R1, R1, unroll * lir::element_size(site.input(1)));
      a.add(R2, R2, unroll * lir::element_size(site.output()));
    };
    a.loop(static_cast<double>(looped) / static_cast<double>(unroll), body, [&] { a.op("cmp r0, {}", kEnd); });
  }
  write_elements(a, count - looped);
  const auto write = [a](Unit& unit, const Operands& operands) {
    return fmt::format("{}({}, {}, {});\n", a.define(unit, "add", {"const void *", "const void *", "void *"}),
                       operands.input(0), operands.input(1), operands.outputs[0]);
  };
  return {.lead = 0,
          .cycles = std::llround(a.cycles()),
          .flash_bytes = a.bytes() + std::ssize(site.input(0).data) + std::ssize(site.input(1).data),
          .stack_bytes = a.stack_bytes(),
          .write = write};
}

}  // namespace

void offer_add(const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::Add>(&site.node.op);
  if (op == nullptr || !reads_in_order(site.program, site.node, 0) || !reads_in_order(site.program, site.node, 1))
    return;
  const lir::Type widest = std::max({site.input(0).type(), site.input(1).type(), site.output().type()});
  if (widest == lir::Type::Int32) return;
  const lir::Interval sum = lir::Interval::of_type(site.input(0)) * op->multiplier_a +
                            lir::Interval::of_type(site.input(1)) * op->multiplier_b + lir::Interval::of(op->offset);
  Assembler start(0);
  ElementWriter write_elements;
  if (widest == lir::Type::Int8 && std::in_range<int16_t>(op->multiplier_a) &&
      std::in_range<int16_t>(op->multiplier_b) && sum.fits(32) && op->shift < 32) {
    start.set(kMultipliers, op->multiplier_b * 65536 + (op->multiplier_a & 0xFFFF));
    start.set(kOffset, op->offset);
    write_elements = [&](Assembler& a, int64_t count) { write_bytes(a, *op, site.output().quantizer, count); };
  } else if (op->shift > 0 && sum.fits(32 + op->shift)) {
    start.set(kMultiplierA, op->multiplier_a);
    start.set(kMultiplierB, op->multiplier_b);
    start.set(kOffsetLow, op->offset);
    start.set(kOffsetHigh, op->offset >> 32);
    write_elements = [&](Assembler& a, int64_t count) { write_wide(a, site, count); };
  } else {
    return;
  }
  for (const int64_t unroll : {4, 16}) kernels.push_back(make_kernel(site, start, unroll, write_elements));
}

}  // namespace itc::c::m4
