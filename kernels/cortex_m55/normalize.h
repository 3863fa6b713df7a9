#ifndef ITC_HELIUM_NORMALIZE_H
#define ITC_HELIUM_NORMALIZE_H

/* Layer and RMS normalization of rows of fewer than 32768 elements, with the constants of kernels/simd/normalize.h. */

#include "kernels/cortex_m55/helium.h"
#include "kernels/simd/lanes.h"
#include "kernels/word32/normalize.h"

typedef itc_normalize_params itc_helium_normalize_params;

ITC_VECTOR_INLINE void itc_helium_normalize(const itc_normalize_params* p, const void* x, const void* constants,
                                            void* y) {
  for (int32_t row = 0; row < p->rows; ++row, x = itc_at(x, p->x.size, p->length)) {
    int32_t total = 0;
    int64_t squares = 0;
    ITC_FOR_STEPS(p->length * p->x.size, 16, {
      const itc_vector v = itc_load_bytes((const char*)x + i, count);
      total = p->x.size == 1 ? vaddvaq_s8(total, (int8x16_t)v) : vaddvaq_s16(total, (int16x8_t)v);
      squares = p->x.size == 1 ? vmladavaq_s8((int32_t)squares, (int8x16_t)v, (int8x16_t)v)
                               : vmlaldavaq_s16(squares, (int16x8_t)v, (int16x8_t)v);
    });
    const itc_row_scale s = itc_scale_of_row(p, total, squares);
    ITC_FOR_LANES(p->length, {
      const int32_t at = 3 * (i / ITC_LANES) * p->multiplier_step;
      const itc_vector d = vaddq_n_s32(vmulq_n_s32(itc_load_lanes(x, p->x.size, i, count), s.scale), s.start);
      const itc_vector t = vrmulhq_s32(d, itc_splat(s.factor));
      const itc_wide sum = itc_add_product(itc_wide_at(constants, at + 1), t, itc_vector_at(constants, at), 0);
      itc_store_clamped(y, &p->y, row * p->length + i, itc_narrow(sum, p->shift), count);
    });
  }
}

#endif
