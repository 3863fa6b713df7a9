#ifndef ITC_WORD32_SOFTMAX_H
#define ITC_WORD32_SOFTMAX_H

/* Softmax without a mask. The scratch keeps a row's exponentials, a word each. */

#include "kernels/portable/softmax.h"
#include "kernels/word32/scale.h"

typedef itc_softmax_params itc_word32_softmax_params;

ITC_KERNEL void itc_word32_softmax(const itc_softmax_params* p, const void* x, const int32_t* low, const int32_t* high,
                                   void* y, void* scratch) {
  const int32_t length = p->walk.columns;
  itc_i32* powers = (itc_i32*)scratch;
  for (int32_t row = 0; row < p->walk.planes * p->walk.rows; ++row) {
    int32_t peak = INT16_MIN, total = 0;
    ITC_UNROLL_4
    for (int32_t j = 0; j < length; ++j) peak = itc_max(peak, itc_load(x, p->x_size, j));
    ITC_UNROLL_4
    for (int32_t j = 0; j < length; ++j)
      total += powers[j] = itc_softmax_exp(p, low, high, peak - itc_load(x, p->x_size, j));
    const int32_t inverse = (int32_t)((uint64_t)p->numerator / (uint32_t)total);
    ITC_UNROLL_4
    for (int32_t j = 0; j < length; ++j)
      itc_store(y, p->y.size, j, itc_requantize_word(powers[j], inverse, p->shift, &p->y));
    x = itc_at(x, p->x_size, length);
    y = itc_at_mutable(y, p->y.size, length);
  }
}

#endif
