#ifndef ITC_TABLE_H
#define ITC_TABLE_H

/* Any function of one element, from a table. */

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t count, x_size, y_size, first, last, step_bits;
} itc_table_params;

ITC_KERNEL void itc_table(const itc_table_params* params, const void* x, const void* table, void* y) {
  const itc_table_params p = *params;
  for (int32_t i = 0; i < p.count; ++i) {
    const uint32_t position = (uint32_t)itc_min(itc_max(itc_load(x, p.x_size, i), p.first), p.last) - (uint32_t)p.first;
    itc_store(y, p.y_size, i, itc_interpolate(table, p.y_size, position, p.step_bits));
  }
}

#endif
