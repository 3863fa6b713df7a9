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
  ITC_FOR_PAIRS(p, axes, a, b, {
    const int64_t product = (u - p.a.zero_point) * (v - p.b.zero_point);
    itc_store(y, p.y.size, index, itc_requantize(product, p.multiplier, p.shift, &p.y));
  });
}

#endif
