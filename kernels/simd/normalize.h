#ifndef ITC_SIMD_NORMALIZE_H
#define ITC_SIMD_NORMALIZE_H

/* Layer and RMS normalization. The constants are three vectors for each of a row: the multiplier and the wide offset.
 * With a `multiplier_step` of 0, the first three serve the whole row. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

ITC_VECTOR_INLINE itc_vector itc_distance(const itc_simd_normalize_params* p, const void* x, int32_t centre,
                                          int32_t index, int32_t count) {
  return (itc_load_lanes(x, p->x.size, index, count) * itc_normalize_unit(p) - centre) & itc_first_lanes(count);
}

ITC_VECTOR_INLINE void itc_simd_normalize(const itc_simd_normalize_params* params, const void* x, const void* constants,
                                          void* y) {
  const itc_simd_normalize_params p = *params;
  for (int32_t row = 0; row < p.rows; ++row, x = itc_at(x, p.x.size, p.length)) {
    const int32_t centre = itc_normalize_centre(&p, p.centered ? itc_sum_of_row(x, p.x.size, p.length) : 0);
    itc_wide squares = itc_splat_wide(0);
    ITC_FOR_LANES(p.length, {
      const itc_vector d = itc_distance(&p, x, centre, i, count);
      squares = itc_add_product(squares, d, d, 0);
    });
    int64_t v = p.epsilon;
    for (int32_t i = 0; i < ITC_LANES / 2; ++i) v += (int64_t)(squares.first + squares.second)[i];
    const itc_inverse_root inverse = itc_invert_root(v);
    const itc_vector factor = itc_splat((int32_t)inverse.factor);
    ITC_FOR_LANES(p.length, {
      const int32_t at = 3 * (i / ITC_LANES) * p.multiplier_step;
      const itc_vector t = itc_scale(itc_distance(&p, x, centre, i, count), factor, inverse.shift);
      const itc_wide sum = itc_add_product(itc_wide_at(constants, at + 1), t, itc_vector_at(constants, at), 0);
      itc_store_clamped(y, &p.y, row * p.length + i, itc_narrow(sum, p.shift), count);
    });
  }
}

#endif
