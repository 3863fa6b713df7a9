#pragma once

// Binds nodes to the vector kernels of kernels/simd, for the interpreter and for generated C alike.

#include <functional>
#include <optional>

#include "ir/lir/isa.hpp"
#include "ir/lir/kernel_call.hpp"

namespace itc::lir::simd {

struct Request {
  Isa isa = Isa::Portable;
  /// These two give calls that can only be written as C.
  bool nibbles = false;   ///< Weights that fit 4 bits are stored so.
  int64_t most_rows = 0;  ///< If not 0, a Conv is computed in calls that each write at most this many rows.
  bool winograd = true;   ///< Where it is faster. Its weights take eight times the memory.
};

/// What a vector kernel would take. Making an offer is cheap; `bind` packs the constants.
struct Offer {
  int64_t cycles = 0;  ///< Rough: it only ranks kernels.
  int64_t constant_bytes = 0;
  int64_t scratch_bytes = 0;  ///< Aligned to 64.
  int64_t rows = 0;           ///< Per call, or 0 for all.
  bool transforms_weights = false;
  std::function<KernelCall()> bind;
};

/// Nothing if no vector kernel computes this node exactly. The program must be verified, and outlive the offer.
[[nodiscard]] std::optional<Offer> offer(const Program& program, const Node& node, const Request& request);

}  // namespace itc::lir::simd
