#ifndef ITC_SOFTMAX_H
#define ITC_SOFTMAX_H

/* Softmax of each row, with one division per row. The walk is over the mask, which is null if there is none. */

#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view mask;
  int32_t x_size, exp_bits, shift;
  int64_t numerator;
  itc_output y;
} itc_softmax_params;

ITC_INLINE int32_t itc_softmax_exp(const itc_softmax_params* p, const int32_t* low, const int32_t* high,
                                   int32_t distance) {
  if (p->x_size == 1) return low[distance];
  return (int32_t)itc_round_shift((int64_t)low[distance & 255] * high[distance >> 8], p->exp_bits);
}

ITC_KERNEL void itc_softmax(const itc_softmax_params* params, const int32_t* axes, const void* x, const int32_t* low,
                            const int32_t* high, const void* mask, void* y) {
  const itc_softmax_params p = *params;
  const int32_t length = p.walk.columns;
  for (int32_t plane = 0; plane < p.walk.planes; ++plane) {
    const int32_t m0 = itc_plane_start(&p.walk, axes, 0, &p.mask, plane);
    for (int32_t i = 0; i < p.walk.rows; ++i) {
      const int32_t start = (plane * p.walk.rows + i) * length;
      int32_t largest = INT16_MIN, sum = 0;
      for (int32_t j = 0; j < length; ++j) {
        if (mask && !itc_load_view(mask, &p.mask, m0, i, j)) continue;
        largest = itc_max(largest, itc_load(x, p.x_size, start + j));
      }
      for (int32_t j = 0; j < length; ++j) {
        if (mask && !itc_load_view(mask, &p.mask, m0, i, j)) continue;
        sum += itc_softmax_exp(&p, low, high, largest - itc_load(x, p.x_size, start + j));
      }
      const int32_t multiplier = sum ? (int32_t)(p.numerator / sum) : 0;
      for (int32_t j = 0; j < length; ++j) {
        const int32_t e = mask && !itc_load_view(mask, &p.mask, m0, i, j)
                              ? 0
                              : itc_softmax_exp(&p, low, high, largest - itc_load(x, p.x_size, start + j));
        itc_store(y, p.y.size, start + j, itc_requantize(e, multiplier, p.shift, &p.y));
      }
    }
  }
}

#endif
