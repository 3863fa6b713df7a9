#ifndef ITC_MULTIPLY_H
#define ITC_MULTIPLY_H

/* Product of two views. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t multiplier, shift;
  itc_output y;
} itc_multiply_params;

ITC_KERNEL void itc_multiply(const itc_multiply_params* params, const int32_t* axes, const void* a, const void* b,
                             void* y) {
  const itc_multiply_params p = *params;
  int32_t written = 0;
  for (int32_t plane = 0; plane < p.walk.planes; ++plane) {
    const int32_t a0 = itc_plane_start(&p.walk, axes, 0, &p.a, plane);
    const int32_t b0 = itc_plane_start(&p.walk, axes, 1, &p.b, plane);
    for (int32_t i = 0; i < p.walk.rows; ++i) {
      for (int32_t j = 0; j < p.walk.columns; ++j) {
        const int64_t u = itc_load_view(a, &p.a, a0, i, j), v = itc_load_view(b, &p.b, b0, i, j);
        const int64_t product = (u - p.a.zero_point) * (v - p.b.zero_point);
        itc_store(y, p.y.size, written++, itc_requantize(product, p.multiplier, p.shift, &p.y));
      }
    }
  }
}

#endif
