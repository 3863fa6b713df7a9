#ifndef ITC_SIMD_RESCALE_H
#define ITC_SIMD_RESCALE_H

/* Rescale of rows [outer][length], or of runs of `inner` elements that share their constants. The constants are three
 * vectors for each vector of a row, or for each run: the multiplier and the wide offset. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

ITC_VECTOR_INLINE void itc_simd_rescale(const itc_simd_rescale_params* params, const void* x, const void* constants,
                                        void* y) {
  const itc_simd_rescale_params p = *params;
  const int32_t by_lane = p.axis.inner == 1, length = by_lane ? p.axis.length : p.axis.inner;
  for (int32_t row = 0; row < (by_lane ? p.axis.outer : p.axis.outer * p.axis.length); ++row) {
    const int32_t own = row % p.axis.length;
    ITC_FOR_LANES(length, {
      const int32_t at = 3 * (by_lane ? i / ITC_LANES : own);
      const itc_vector v = itc_load_lanes(x, p.x_size, row * length + i, count);
      const itc_wide sum = itc_add_product(itc_wide_at(constants, at + 1), v, itc_vector_at(constants, at), 0);
      itc_store_clamped(y, &p.y, row * length + i, itc_narrow(sum, p.shift), count);
    });
  }
}

#endif
