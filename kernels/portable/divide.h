#ifndef ITC_DIVIDE_H
#define ITC_DIVIDE_H

/* Quotient of two views. A divisor of 0 counts as 1. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t shift;
  int64_t multiplier;
  itc_output y;
} itc_divide_params;

ITC_KERNEL void itc_divide(const itc_divide_params* params, const int32_t* axes, const void* a, const void* b,
                           void* y) {
  const itc_divide_params p = *params;
  ITC_FOR_PAIRS(p, axes, a, b, {
    const int64_t quotient = (u - p.a.zero_point) * p.multiplier / (v == p.b.zero_point ? 1 : v - p.b.zero_point);
    itc_store(y, p.y.size, index, itc_requantize(quotient, 1, p.shift, &p.y));
  });
}

#endif
