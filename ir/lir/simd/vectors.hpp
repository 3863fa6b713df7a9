#pragma once

// What the bindings of vector kernels share.

#include <span>

#include "ir/lir/bounds.hpp"
#include "ir/lir/call_builder.hpp"
#include "ir/lir/simd/offer.hpp"
#include "ir/whole_numbers.hpp"
#include "kernels/simd/library/library.h"

/// The first arguments of CallBuilder::finish.
#define ITC_SIMD(vectors, name) "simd_" #name, "kernels/simd/" #name ".h", (vectors).library->name

namespace itc::lir::simd {

/// The constants of a vector layer: see kernels/simd/layer.h.
struct Vectors {
  [[nodiscard]] static Vectors of(Isa isa);

  [[nodiscard]] int64_t lanes() const { return bytes / 4; }
  /// The bytes that a staged element takes.
  [[nodiscard]] int64_t staged_size() const { return 4 / depth; }
  [[nodiscard]] int64_t count(int64_t elements) const { return divide_up(elements, lanes()); }

  /// The vectors of weights in a block that waste least on `outputs` outputs, each with `planes` planes.
  [[nodiscard]] int64_t block_vectors(int64_t outputs, int64_t planes) const;

  /// The cycles for `rows` staged rows against a block, whose lanes each take `steps` dot products.
  [[nodiscard]] double block_cycles(int64_t rows, int64_t vectors, int64_t steps, int finish) const;
  /// The rows of the largest tile.
  [[nodiscard]] int64_t tile_rows(int64_t vectors) const { return vectors == tile_vectors ? 6 : 8; }

  /// Appends the three vectors that hold up to `lanes()` multipliers and their wide addends.
  void append_wide(std::vector<int32_t>& constants, std::span<const int32_t> multipliers,
                   std::span<const int64_t> addends) const;

  int64_t bytes;
  int64_t depth;
  int64_t activation_offset;
  int64_t tile_vectors;
  bool even_lanes_first;  ///< In an itc_wide.
  const itc_simd_library* library;
};

/// Whether `value >> shift`, rounded either way and with the zero point added, fits a lane before it is clamped.
[[nodiscard]] bool fits_lane(const Interval& value, int shift, int64_t zero_point = 0);

[[nodiscard]] std::optional<Offer> offer_conv(const Conv& op, const Operands& t, const Request& request);
[[nodiscard]] std::optional<Offer> offer_matmul(const MatMul& op, const Operands& t, const Vectors& vectors);

}  // namespace itc::lir::simd
