#include <cmath>

#include "export/c/cut.hpp"
#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

constexpr Reg kEnd = R3;
constexpr Reg kLow = R8;
constexpr Reg kValue = R9;
constexpr Reg kMultipliers = R10;
constexpr Reg kOffset = R11;
constexpr int64_t kLoopElements = 16;

/// r0 and r1 point to the inputs and r2 to the output. Each element is one SMLAD on a word that holds a and b.
void write_elements(Assembler& a, const lir::Add& op, const Quantizer& y, int64_t count) {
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

}  // namespace

void offer_add(const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::Add>(&site.node.op);
  if (op == nullptr || !reads_in_order(site.program, site.node, 0) || !reads_in_order(site.program, site.node, 1))
    return;
  for (const lir::Tensor* tensor : {&site.input(0), &site.input(1), &site.output()}) {
    if (tensor->type() != lir::Type::Int8) return;
  }
  const int64_t reach =
      128 * (std::abs(int64_t{op->multiplier_a}) + std::abs(int64_t{op->multiplier_b})) + std::abs(op->offset);
  if (!std::in_range<int16_t>(op->multiplier_a) || !std::in_range<int16_t>(op->multiplier_b) ||
      !std::in_range<int32_t>(reach) || op->shift > 31) {
    return;
  }
  const int64_t count = site.output().count();
  const int64_t looped = count / kLoopElements * kLoopElements;
  Assembler a(0);
  a.set(kMultipliers, op->multiplier_b * 65536 + (op->multiplier_a & 0xFFFF));
  a.set(kOffset, op->offset);
  if (looped > 0) {
    a.add(kEnd, R0, looped);
    const auto body = [&] {
      write_elements(a, *op, site.output().quantizer, kLoopElements);
      for (const Reg pointer : {R0, R1, R2}) a.add(pointer, pointer, kLoopElements);
    };
    a.loop(static_cast<double>(looped) / kLoopElements, body, [&] { a.op("cmp r0, {}", kEnd); });
  }
  write_elements(a, *op, site.output().quantizer, count - looped);
  const auto write = [a](Unit& unit, const Operands& operands) {
    return fmt::format("{}({}, {}, {});\n", a.define(unit, "add", {"const void *", "const void *", "void *"}),
                       operands.input(0), operands.input(1), operands.outputs[0]);
  };
  kernels.push_back({.lead = 0,
                     .cycles = std::llround(a.cycles()),
                     .flash_bytes = a.bytes(),
                     .stack_bytes = a.stack_bytes(),
                     .write = write});
}

}  // namespace itc::c::m4
