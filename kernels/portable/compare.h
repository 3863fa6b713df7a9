#ifndef ITC_COMPARE_H
#define ITC_COMPARE_H

/* Compares a weighted sum of two views with 0, and writes the answer given for that sign. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t multiplier_a, multiplier_b, if_negative, if_zero, if_positive;
  int64_t offset;
  itc_output y;
} itc_compare_params;

ITC_KERNEL void itc_compare(const itc_compare_params* params, const int32_t* axes, const void* a, const void* b,
                            void* y) {
  const itc_compare_params p = *params;
  int32_t written = 0;
  for (int32_t plane = 0; plane < p.walk.planes; ++plane) {
    const int32_t a0 = itc_plane_start(&p.walk, axes, 0, &p.a, plane);
    const int32_t b0 = itc_plane_start(&p.walk, axes, 1, &p.b, plane);
    for (int32_t i = 0; i < p.walk.rows; ++i) {
      for (int32_t j = 0; j < p.walk.columns; ++j) {
        const int64_t u = itc_load_view(a, &p.a, a0, i, j), v = itc_load_view(b, &p.b, b0, i, j);
        const int64_t sum = u * p.multiplier_a + v * p.multiplier_b + p.offset;
        itc_store(y, p.y.size, written++, sum < 0 ? p.if_negative : sum == 0 ? p.if_zero : p.if_positive);
      }
    }
  }
}

#endif
