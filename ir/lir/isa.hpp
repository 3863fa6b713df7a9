#pragma once

#include <cstdint>

namespace itc::lir {

/// The instruction sets that have kernels of their own. Avx512 means F, BW, DQ, VL and VNNI.
enum class Isa : uint8_t { Portable, Avx2, Avx512, Neon };

[[nodiscard]] bool host_runs(Isa isa);

/// The fastest that this machine runs.
[[nodiscard]] Isa host_isa();

}  // namespace itc::lir
