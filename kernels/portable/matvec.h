#ifndef ITC_MATVEC_H
#define ITC_MATVEC_H

/* Batched matrix-vector product, which reads broadcast operands where they lie. The walk is over the matrix. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t multiplier, shift;
  itc_output y;
} itc_matvec_params;

ITC_KERNEL void itc_matvec(const itc_matvec_params* p, const int32_t* axes, const void* a, const void* b, void* y) {
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const int32_t a0 = itc_plane_start(&p->walk, axes, 0, &p->a, plane);
    const int32_t b0 = itc_plane_start(&p->walk, axes, 1, &p->b, plane);
    for (int32_t i = 0; i < p->walk.rows; ++i) {
      int64_t sum = 0;
      for (int32_t k = 0; k < p->walk.columns; ++k) {
        sum += (int64_t)(itc_load_view(a, &p->a, a0, i, k) - p->a.zero_point) *
               (itc_load_view(b, &p->b, b0, k, 0) - p->b.zero_point);
      }
      itc_store(y, p->y.size, plane * p->walk.rows + i, itc_requantize(sum, p->multiplier, p->shift, &p->y));
    }
  }
}

#endif
