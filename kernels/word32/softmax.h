#ifndef ITC_WORD32_SOFTMAX_H
#define ITC_WORD32_SOFTMAX_H

/* Softmax. The scratch keeps a row's exponentials, a word each. */

#include "kernels/portable/softmax.h"
#include "kernels/word32/binary.h"

typedef itc_softmax_params itc_word32_softmax_params;

/* Without a mask, its size is 0. */
ITC_INLINE int itc_takes_part(const itc_softmax_params* p, const void* flags, int32_t column) {
  return p->mask.size == 0 || itc_load(flags, p->mask.size, column * p->mask.column_stride) != 0;
}

ITC_KERNEL void itc_word32_softmax(const itc_softmax_params* p, const int32_t* axes, const void* x, const int32_t* low,
                                   const int32_t* high, const void* mask, void* y, void* scratch) {
  const int32_t length = p->walk.columns;
  itc_i32* powers = (itc_i32*)scratch;
  for (int32_t row = 0; row < p->walk.planes * p->walk.rows; ++row) {
    const void* flags = p->mask.size == 0 ? NULL : itc_view_row(mask, &p->walk, axes, 0, &p->mask, row);
    int32_t peak = INT16_MIN, total = 0;
    ITC_UNROLL_4
    for (int32_t j = 0; j < length; ++j) {
      if (itc_takes_part(p, flags, j)) peak = itc_max(peak, itc_load(x, p->x_size, j));
    }
    ITC_UNROLL_4
    for (int32_t j = 0; j < length; ++j) {
      const int32_t distance = peak - itc_load(x, p->x_size, j);
      total += powers[j] = itc_takes_part(p, flags, j) ? itc_softmax_exp(p, low, high, distance) : 0;
    }
    const int32_t inverse = (int32_t)((uint64_t)p->numerator / (uint32_t)itc_max(total, 1));
    ITC_UNROLL_4
    for (int32_t j = 0; j < length; ++j)
      itc_store(y, p->y.size, j, itc_requantize_word(powers[j], inverse, p->shift, &p->y));
    x = itc_at(x, p->x_size, length);
    y = itc_at_mutable(y, p->y.size, length);
  }
}

#endif
