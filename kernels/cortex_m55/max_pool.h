#ifndef ITC_HELIUM_MAX_POOL_H
#define ITC_HELIUM_MAX_POOL_H

/* One output row of a maximum over a sliding window, 16 bytes of channels at a time. */

#include "kernels/cortex_m55/helium.h"
#include "kernels/portable/pool.h"
#include "kernels/simd/lanes.h"

typedef itc_pool_params itc_helium_max_pool_params;

ITC_VECTOR_INLINE itc_vector itc_splat_elements(int32_t value, int32_t size) {
  return size == 1 ? (itc_vector)vdupq_n_s8((int8_t)value) : (itc_vector)vdupq_n_s16((int16_t)value);
}

ITC_VECTOR_INLINE itc_vector itc_max_elements(itc_vector a, itc_vector b, int32_t size) {
  return size == 1 ? (itc_vector)vmaxq_s8((int8x16_t)a, (int8x16_t)b)
                   : (itc_vector)vmaxq_s16((int16x8_t)a, (int16x8_t)b);
}

ITC_VECTOR_INLINE void itc_helium_max_pool_row(const itc_pool_params* p, const itc_row* rows, void* y) {
  const itc_window* w = &p->columns;
  const int32_t size = p->y.size, pixel_bytes = p->channels * size;
  const int32_t last = (w->output - 1) * w->stride + (w->kernel - 1) * w->dilation - w->pad_before;
  for (int32_t column = 0; column < w->output; ++column, y = (char*)y + pixel_bytes) {
    int32_t first = column * w->stride - w->pad_before;
    const int32_t taps = w->pad_before > 0 || last >= w->input ? itc_trim_window(w, &first) : w->kernel;
    ITC_FOR_STEPS(pixel_bytes, 16, {
      itc_vector largest = itc_splat_elements(p->y.min, size);
      for (int32_t r = 0; r < p->rows.kernel; ++r) {
        for (int32_t t = 0; rows[r] && t < taps; ++t) {
          const char* x = (const char*)rows[r] + (first + t * w->dilation) * pixel_bytes + i;
          largest = itc_max_elements(largest, itc_load_bytes(x, count), size);
        }
      }
      /* Inverting the bits reverses the order. */
      if (p->y.max < (1 << (8 * size - 1)) - 1)
        largest = ~itc_max_elements(~largest, itc_splat_elements(~p->y.max, size), size);
      itc_store_bytes((char*)y + i, largest, count);
    });
  }
}

#endif
