#include <fmt/ranges.h>

#include <algorithm>

#include "export/c/emit.hpp"
#include "export/c/target.hpp"
#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m55/kernels.hpp"
#include "export/c/targets/generic.hpp"
#include "export/c/targets/scalar/kernels.hpp"
#include "export/c/targets/simd.hpp"
#include "ir/error.hpp"

namespace itc::c {
namespace {

const std::vector<Target>& all_targets() {
  static const std::vector<Target> targets = {
      {.name = "generic",
       .alignment = 16,
       .flash_growth = 0.25,
       .packed_bits = {2, 4},
       .code_size = 2,
       .reports_cycles = false,
       .kernels = generic_kernels},
      {.name = "cortex-m0",
       .packed_bits = {2, 3, 4, 5, 6},
       .portable_cycles = 3,
       .code_size = 1.5,
       .kernels = scalar::cortex_m0_kernels},
      {.name = "cortex-m4",
       .ram_growth = 0.65,
       .flash_growth = 0.25,
       .packed_bits = {2, 3, 4, 5},
       .kernels = m4::kernels},
      {.name = "cortex-m55", .packed_bits = {2, 4}, .portable_cycles = 0.8, .kernels = m55::kernels},
      {.name = "rv32imc",
       .packed_bits = {2, 3, 4, 5, 6},
       .portable_cycles = 1.5,
       .code_size = 1.5,
       .kernels = scalar::rv32_kernels},
      simd_target("aarch64", lir::Isa::Neon),
      simd_target("x86-avx2", lir::Isa::Avx2),
      simd_target("x86-avx512", lir::Isa::Avx512),
  };
  return targets;
}

}  // namespace

const Target& find_target(std::string_view name) {
  const auto found = std::ranges::find(all_targets(), name == "host" ? host_target() : name, &Target::name);
  if (found == all_targets().end()) {
    throw UserError("there is no target '{}': choose one of {} or host", name, fmt::join(target_names(), ", "));
  }
  return *found;
}

std::vector<std::string_view> target_names() {
  std::vector<std::string_view> names;
  for (const Target& target : all_targets()) names.push_back(target.name);
  return names;
}

std::string_view host_target() {
  switch (lir::host_isa()) {
    case lir::Isa::Avx512: return "x86-avx512";
    case lir::Isa::Avx2: return "x86-avx2";
    case lir::Isa::Neon: return "aarch64";
    default: return "generic";
  }
}

}  // namespace itc::c
