#ifndef ITC_SELECT_H
#define ITC_SELECT_H

/* Takes each element from one of two views. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view condition, a, b;
} itc_select_params;

ITC_KERNEL void itc_select(const itc_select_params* p, const int32_t* axes, const void* condition, const void* a,
                           const void* b, void* y) {
  int32_t written = 0;
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const int32_t c0 = itc_plane_start(&p->walk, axes, 0, &p->condition, plane);
    const int32_t a0 = itc_plane_start(&p->walk, axes, 1, &p->a, plane);
    const int32_t b0 = itc_plane_start(&p->walk, axes, 2, &p->b, plane);
    for (int32_t i = 0; i < p->walk.rows; ++i) {
      for (int32_t j = 0; j < p->walk.columns; ++j) {
        const int32_t value = itc_load_view(condition, &p->condition, c0, i, j) ? itc_load_view(a, &p->a, a0, i, j)
                                                                                : itc_load_view(b, &p->b, b0, i, j);
        itc_store(y, p->a.size, written++, value);
      }
    }
  }
}

#endif
