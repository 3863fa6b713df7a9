#ifndef ITC_ADD_H
#define ITC_ADD_H

/* Weighted sum of two views. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t multiplier_a, multiplier_b, shift;
  int64_t offset;
  itc_output y;
} itc_add_params;

ITC_KERNEL void itc_add(const itc_add_params* params, const int32_t* axes, const void* a, const void* b, void* y) {
  const itc_add_params p = *params;
  ITC_FOR_PAIRS(p, axes, a, b, {
    const int64_t sum = u * p.multiplier_a + v * p.multiplier_b + p.offset;
    itc_store(y, p.y.size, index, itc_clamp(sum >> p.shift, p.y.min, p.y.max));
  });
}

#endif
