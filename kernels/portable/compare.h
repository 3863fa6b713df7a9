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
  ITC_FOR_PAIRS(p, axes, a, b, {
    const int64_t sum = u * p.multiplier_a + v * p.multiplier_b + p.offset;
    itc_store(y, p.y.size, index, sum < 0 ? p.if_negative : sum == 0 ? p.if_zero : p.if_positive);
  });
}

#endif
