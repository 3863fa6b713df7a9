#ifndef ITC_SIMD_POOL_H
#define ITC_SIMD_POOL_H

/* Maximum and sum over a sliding window, a vector of channels at a time. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

/* The taps of a window that are not padding: from `first` in the input, `count` of them. */
typedef struct {
  int32_t first, count;
} itc_taps;

ITC_VECTOR_INLINE itc_taps itc_taps_inside(const itc_window* window, int32_t output) {
  itc_taps taps = {output * window->stride - window->pad_before, window->kernel};
  for (; taps.count > 0 && taps.first < 0; --taps.count) taps.first += window->dilation;
  while (taps.count > 0 && taps.first + (taps.count - 1) * window->dilation >= window->input) --taps.count;
  return taps;
}

ITC_VECTOR_INLINE itc_vector itc_pool_lanes(const itc_simd_pool_params* p, const void* x, itc_taps rows,
                                            itc_taps columns, int32_t channel, int32_t count) {
  itc_vector result = itc_splat(p->is_max ? p->y.min : -p->x.zero_point * rows.count * columns.count);
  for (int32_t i = 0; i < rows.count; ++i) {
    for (int32_t j = 0; j < columns.count; ++j) {
      const int32_t pixel =
          (rows.first + i * p->rows.dilation) * p->columns.input + columns.first + j * p->columns.dilation;
      const itc_vector v = itc_load_lanes(x, p->x.size, pixel * p->channels + channel, count);
      result = p->is_max ? itc_max_lanes(result, v) : result + v;
    }
  }
  return p->is_max ? result : itc_scale(result, itc_splat(p->multiplier), p->shift) + p->y.zero_point;
}

ITC_VECTOR_INLINE void itc_simd_pool(const itc_simd_pool_params* params, const void* x, void* y) {
  const itc_simd_pool_params p = *params;
  for (int32_t image = 0; image < p.batch;
       ++image, x = itc_at(x, p.x.size, p.rows.input * p.columns.input * p.channels)) {
    for (int32_t row = 0; row < p.rows.output; ++row) {
      const itc_taps rows = itc_taps_inside(&p.rows, row);
      for (int32_t column = 0; column < p.columns.output; ++column, y = itc_at_mutable(y, p.y.size, p.channels)) {
        const itc_taps columns = itc_taps_inside(&p.columns, column);
        ITC_FOR_LANES(p.channels, itc_store_clamped(y, &p.y, i, itc_pool_lanes(&p, x, rows, columns, i, count), count));
      }
    }
  }
}

#endif
