#include "ir/lir/simd/vectors.hpp"

#include <cstring>

namespace itc::lir::simd {

Vectors Vectors::of(Isa isa) {
  if (isa == Isa::Avx512) return {64, 4, 128, 4, true, &itc_avx512_library};
  if (isa == Isa::Avx2) return {32, 2, 0, 2, true, &itc_avx2_library};
  return {16, 4, 0, 4, false, &itc_neon_library};
}

int64_t Vectors::block_vectors(int64_t outputs, int64_t planes) const {
  // A narrow block loads more for each product.
  const auto cost = [&](int64_t vectors) {
    const auto padded = static_cast<double>(round_up(count(outputs) * planes, vectors));
    return padded * (1 + 0.25 / static_cast<double>(vectors * vectors));
  };
  int64_t best = planes;
  for (int64_t vectors = 2 * planes; vectors <= tile_vectors; vectors += planes) {
    if (cost(vectors) <= cost(best)) best = vectors;
  }
  return best;
}

double Vectors::block_cycles(int64_t rows, int64_t vectors, int64_t steps, int finish) const {
  // Two dot products start in a cycle, and each takes four.
  const auto tile = [&](int64_t size) {
    const auto sums = static_cast<double>(size * vectors);
    return 10 + std::max(sums / 2, 4.0) * static_cast<double>(steps) + sums * (finish == ITC_FINISH_WIDE ? 5 : 2);
  };
  const int64_t large = tile_rows(vectors);
  const int64_t whole = rows / large;
  const int64_t rest = rows % large;
  return static_cast<double>(whole) * tile(large) + (rest == 0 ? 0 : tile(rest == 1 ? 1 : rest <= 4 ? 4 : large));
}

void Vectors::append_wide(std::vector<int32_t>& constants, std::span<const int32_t> multipliers,
                          std::span<const int64_t> addends) const {
  constants.resize(constants.size() + 3 * lanes());
  int32_t* first = &constants[constants.size() - 3 * lanes()];
  for (int64_t lane = 0; lane < std::min(lanes(), std::ssize(multipliers)); ++lane) {
    const int64_t slot = even_lanes_first ? lane % 2 * lanes() / 2 + lane / 2 : lane;
    first[lane] = multipliers[lane];
    std::memcpy(first + lanes() + 2 * slot, &addends[lane], sizeof(int64_t));
  }
}

bool fits_lane(const Interval& value, int shift, int64_t zero_point) {
  const Interval shifted{value.low >> shift, (value.high >> shift) + (shift > 0 ? 1 : 0)};
  return shifted.fits(32) && (shifted + Interval::of(zero_point)).fits(32);
}

}  // namespace itc::lir::simd
