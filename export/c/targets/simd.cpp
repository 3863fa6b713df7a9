#include "export/c/targets/simd.hpp"

#include "export/c/cut.hpp"
#include "export/c/portable.hpp"
#include "ir/lir/simd/offer.hpp"

namespace itc::c {
namespace {

/// A layer whose tensors outgrow this waits for memory, which a chain of layers avoids.
constexpr int64_t kCacheBytes = 512 << 10;
constexpr int64_t kBytesPerCycle = 32;

std::string_view vector_layer(lir::Isa isa) {
  if (isa == lir::Isa::Avx512) return "kernels/simd/avx512.h";
  return isa == lir::Isa::Avx2 ? "kernels/simd/avx2.h" : "kernels/simd/neon.h";
}

Kernel kernel_of(const Site& site, lir::Isa isa, const lir::simd::Offer& offer) {
  const bool has_tiles =
      std::holds_alternative<lir::Conv>(site.node.op) || std::holds_alternative<lir::MatMul>(site.node.op);
  const int64_t code_bytes = has_tiles ? 16000 : 4000;
  const int64_t tensor_bytes = site.input().bytes() + site.output().bytes();
  Kernel kernel{
      .rows = offer.rows,
      .cycles = offer.cycles + (offer.rows == 0 && tensor_bytes > kCacheBytes ? tensor_bytes / kBytesPerCycle : 0),
      .flash_bytes = code_bytes + offer.constant_bytes,
      .scratch_bytes = offer.scratch_bytes,
      .stack_bytes = has_tiles ? 6144 : 2048};
  if (!has_tiles && row_window(site.node.op) == nullptr) kernel.lead = 0;
  kernel.write = [=](Unit& unit, const Operands& operands) {
    unit.include(vector_layer(isa));
    return write_call(unit, site, operands, offer.bind(), code_bytes);
  };
  return kernel;
}

}  // namespace

Target simd_target(std::string_view name, lir::Isa isa) {
  const auto kernels = [isa](const Site& site) {
    std::vector<Kernel> offered;
    for (const int64_t most_rows : {0, 1, 8}) {
      if (const auto offer = lir::simd::offer(site.program, site.node, {isa, true, most_rows, false})) {
        offered.push_back(kernel_of(site, isa, *offer));
      }
    }
    const auto fastest = lir::simd::offer(site.program, site.node, {isa, true});
    if (fastest && fastest->transforms_weights) offered.push_back(kernel_of(site, isa, *fastest));
    return offered;
  };
  // Memory is plentiful beside such a processor, so the plan is chosen almost by speed alone.
  return {.name = name,
          .alignment = 64,
          .ram_weight = 0.01,
          .flash_weight = 0,
          .portable_cycles = 0.5,
          .code_size = 3,
          .reports_cycles = false,
          .kernels = kernels};
}

}  // namespace itc::c
