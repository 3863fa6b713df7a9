#ifndef ITC_COPY_H
#define ITC_COPY_H

/* Copies one view to another: slices, permutations and broadcasts, and the parts of a concatenation or a padding. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view x, y;
} itc_copy_params;

ITC_KERNEL void itc_copy(const itc_copy_params* params, const int32_t* axes, const void* x, void* y) {
  const itc_copy_params p = *params;
  const int32_t size = p.x.size;
  for (int32_t plane = 0; plane < p.walk.planes; ++plane) {
    const int32_t x0 = itc_plane_start(&p.walk, axes, 0, &p.x, plane);
    const int32_t y0 = itc_plane_start(&p.walk, axes, 1, &p.y, plane);
    for (int32_t i = 0; i < p.walk.rows; ++i) {
      const void* from = itc_at(x, size, x0 + i * p.x.row_stride);
      void* to = itc_at_mutable(y, size, y0 + i * p.y.row_stride);
      if (p.x.column_stride == 1 && p.y.column_stride == 1) {
        itc_copy_bytes(to, from, p.walk.columns * size);
        continue;
      }
      for (int32_t j = 0; j < p.walk.columns; ++j) {
        itc_store(to, size, j * p.y.column_stride, itc_load(from, size, j * p.x.column_stride));
      }
    }
  }
}

#endif
