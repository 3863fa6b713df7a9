#ifndef ITC_FILL_H
#define ITC_FILL_H

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t count, size, value;
} itc_fill_params;

ITC_KERNEL void itc_fill(const itc_fill_params* params, void* y) {
  const itc_fill_params p = *params;
  for (int32_t i = 0; i < p.count; ++i) itc_store(y, p.size, i, p.value);
}

#endif
