#include "ir/lir/isa.hpp"

namespace itc::lir {

bool host_runs(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::Avx2) return __builtin_cpu_supports("avx2");
  if (isa == Isa::Avx512) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  }
#elif defined(__aarch64__)
  if (isa == Isa::Neon) return true;
#endif
  return isa == Isa::Portable;
}

Isa host_isa() {
  for (const Isa isa : {Isa::Avx512, Isa::Avx2, Isa::Neon}) {
    if (host_runs(isa)) return isa;
  }
  return Isa::Portable;
}

}  // namespace itc::lir
