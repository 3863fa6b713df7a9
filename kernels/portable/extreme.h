#ifndef ITC_EXTREME_H
#define ITC_EXTREME_H

/* The largest or smallest element along an axis, or its first position. */

#include "kernels/portable/axis.h"

typedef struct {
  itc_axis axis;
  int32_t is_max, wants_position, x_size;
  itc_output y;
} itc_extreme_params;

ITC_KERNEL void itc_extreme(const itc_extreme_params* p, const void* x, void* y) {
  for (int32_t o = 0; o < p->axis.outer; ++o) {
    for (int32_t k = 0; k < p->axis.inner; ++k) {
      const int32_t start = o * p->axis.length * p->axis.inner + k;
      int32_t best = itc_load(x, p->x_size, start), position = 0;
      for (int32_t i = 1; i < p->axis.length; ++i) {
        const int32_t value = itc_load(x, p->x_size, start + i * p->axis.inner);
        if (p->is_max ? value > best : value < best) {
          best = value;
          position = i;
        }
      }
      itc_store(y, p->y.size, o * p->axis.inner + k,
                p->wants_position ? position : itc_clamp(best, p->y.min, p->y.max));
    }
  }
}

#endif
