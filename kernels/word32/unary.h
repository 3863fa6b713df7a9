#ifndef ITC_WORD32_UNARY_H
#define ITC_WORD32_UNARY_H

/* Rescaling and tables, for elements of up to 16 bits. */

#include "kernels/portable/rescale.h"
#include "kernels/portable/table.h"
#include "kernels/word32/scale.h"

typedef itc_rescale_params itc_word32_rescale_params;
typedef itc_table_params itc_word32_table_params;

ITC_KERNEL void itc_word32_rescale(const itc_rescale_params* p, const void* x, const int32_t* multiplier,
                                   const void* offset, void* y) {
  for (int32_t at = 0; at < p->axis.outer * p->axis.length * p->axis.inner;) {
    for (int32_t i = 0; i < p->axis.length; ++i) {
      const int32_t factor = multiplier[i];
      const int64_t addend = itc_load_wide(offset, p->offset_size, i);
      for (const int32_t end = at + p->axis.inner; at < end; ++at) {
        const int64_t sum = addend + itc_full_product(itc_load(x, p->x_size, at), factor);
        itc_store(y, p->y.size, at, itc_shift_and_limit(sum, p->shift, &p->y));
      }
    }
  }
}

/* A step has at most 14 bits. */
ITC_KERNEL void itc_word32_table(const itc_table_params* p, const void* x, const void* table, void* y) {
  const int32_t bits = p->step_bits, count = p->count;
  ITC_UNROLL_4
  for (int32_t i = 0; i < count; ++i) {
    const int32_t position = itc_min(itc_max(itc_load(x, p->x_size, i), p->first), p->last) - p->first;
    int32_t value = itc_load(table, p->y_size, position >> bits);
    if (bits > 0) {
      const int32_t rise = itc_load(table, p->y_size, (position >> bits) + 1) - value;
      value += (rise * (position & ((1 << bits) - 1)) + ((1 << bits) >> 1)) >> bits;
    }
    itc_store(y, p->y_size, i, value);
  }
}

#endif
