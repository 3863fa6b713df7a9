#ifndef ITC_SUM_H
#define ITC_SUM_H

/* The sum along an axis. */

#include "kernels/portable/axis.h"

typedef struct {
  itc_axis axis;
  int32_t multiplier, shift;
  itc_input x;
  itc_output y;
} itc_sum_params;

ITC_KERNEL void itc_sum(const itc_sum_params* p, const void* x, void* y) {
  for (int32_t o = 0; o < p->axis.outer; ++o) {
    for (int32_t k = 0; k < p->axis.inner; ++k) {
      int64_t sum = -(int64_t)p->x.zero_point * p->axis.length;
      for (int32_t i = 0; i < p->axis.length; ++i) {
        sum += itc_load(x, p->x.size, (o * p->axis.length + i) * p->axis.inner + k);
      }
      itc_store(y, p->y.size, o * p->axis.inner + k, itc_requantize(sum, p->multiplier, p->shift, &p->y));
    }
  }
}

#endif
