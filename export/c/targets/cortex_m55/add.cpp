#include <cmath>

#include "export/c/targets/cortex_m55/kernels.hpp"
#include "export/c/targets/layer_facts.hpp"
#include "ir/lir/bounds.hpp"

namespace itc::c::m55 {
namespace {

using enum Reg;

constexpr int64_t kLoopVectors = 8;
constexpr int kLargestNarrowingShift = 16;

/// r0 and r1 point to the inputs and r2 to the output. q0 and r3 hold the multipliers, and r4 the offset.
void write_vector(Assembler& a, const Site& site, int64_t index, bool is_predicated) {
  const auto& op = std::get<lir::Add>(site.node.op);
  const Quantizer& y = site.output().quantizer;
  const int pair = static_cast<int>(index % 2);
  const Vector sum{4 + 2 * pair};
  const Vector other{5 + 2 * pair};
  const auto access = [&](const std::function<void(std::string_view)>& body) {
    is_predicated ? a.predicated([&] { body("t"); }) : body("");
  };
  access([&](std::string_view suffix) {
    a.op("vldrb{}.s32 {}, [r0], #4", suffix, sum);
    a.op("vldrb{}.s32 {}, [r1], #4", suffix, other);
  });
  a.op("vmlas.s32 {}, q0, r4", sum);
  a.op("vmla.s32 {}, {}, r3", sum, other);
  if (op.shift >= 1 && op.shift <= kLargestNarrowingShift) {
    a.op("vqrshrnb.s32 {0}, {0}, #{1}", sum, op.shift);
  } else {
    if (op.shift > 0) a.op("vrshr.s32 {0}, {0}, #{1}", sum, op.shift);
    a.op("vqmovnb.s32 {0}, {0}", sum);
  }
  a.op("vqmovnb.s16 {0}, {0}", sum);
  if (y.min > INT8_MIN) a.op("vmax.s8 {0}, {0}, q1", sum);
  if (y.max < INT8_MAX) a.op("vmin.s8 {0}, {0}, q2", sum);
  access([&](std::string_view suffix) { a.op("vstrb{}.32 {}, [r2], #4", suffix, sum); });
}

}  // namespace

void offer_add(const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::Add>(&site.node.op);
  if (op == nullptr || !is_dense_byte_sum(site)) return;
  // The shifts round, so the offset gives up its half.
  const int64_t offset = op->offset - (int64_t{1} << op->shift) / 2;
  const lir::Interval byte = lir::Interval::of_bits(8);
  if (!(byte * op->multiplier_a + byte * op->multiplier_b + lir::Interval::of(offset)).fits(32)) return;
  const int64_t count = site.output().count();
  Assembler a(0, true);
  a.set(R3, op->multiplier_a);
  a.op("vdup.32 q0, r3");
  a.op("vmov.i8 q1, #{}", site.output().quantizer.min & 255);
  a.op("vmov.i8 q2, #{}", site.output().quantizer.max & 255);
  a.set(R3, op->multiplier_b);
  a.set(R4, offset);
  if (count % 4 != 0) a.predicate_on(count % 4 * 4, R5);
  const auto write_vectors = [&](int64_t vectors) {
    for (int64_t i = 0; i < vectors; ++i) write_vector(a, site, i, false);
  };
  a.repeat_with(Lr, count / 4 / kLoopVectors, [&] { write_vectors(kLoopVectors); });
  write_vectors(count / 4 % kLoopVectors);
  if (count % 4 != 0) write_vector(a, site, 1, true);
  const Listing code = a.finish();
  const auto write = [code](Unit& unit, const Operands& operands) {
    return fmt::format("{}({}, {}, {});\n", code.define(unit, "add", {"const void *", "const void *", "void *"}),
                       operands.input(0), operands.input(1), operands.outputs[0]);
  };
  kernels.push_back({.lead = 0,
                     .cycles = std::llround(code.cycles()),
                     .flash_bytes = code.bytes(),
                     .stack_bytes = code.stack_bytes(),
                     .write = write});
}

}  // namespace itc::c::m55
