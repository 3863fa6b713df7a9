#ifndef ITC_WORD32_NORMALIZE_H
#define ITC_WORD32_NORMALIZE_H

/* Layer and RMS normalization of rows of fewer than 32768 elements. */

#include "kernels/portable/normalize.h"
#include "kernels/word32/scale.h"

typedef itc_normalize_params itc_word32_normalize_params;

/* The square root of a value from 2^60 up to 2^62, rounded down. Newton's steps never fall below it. */
ITC_INLINE uint32_t itc_root_by_newton(uint64_t value) {
  const uint32_t high = (uint32_t)(value >> 32);
  uint32_t root = 23170;
  for (int32_t i = 0; i < 3; ++i) root = (root + high / root) >> 1;
  while (root * root > high) --root;
  root = (root << 16) + (uint32_t)((value - ((uint64_t)(root * root) << 32)) >> 17) / root;
  while ((uint64_t)root * root > value) --root;
  return root;
}

/* An element becomes the rounded high word of (x * scale + start) * factor. */
typedef struct {
  int32_t scale, start, factor;
} itc_row_scale;

ITC_INLINE itc_row_scale itc_scale_of_row(const itc_normalize_params* p, int32_t total, int64_t squares) {
  const int32_t length = p->length, unit = itc_normalize_unit(p);
  total *= unit;
  const uint32_t raised = (uint32_t)total + (uint32_t)length / 2 + 32768u * (uint32_t)length;
  const int32_t centre = p->centered ? (int32_t)(raised / (uint32_t)length) - 32768 : p->x.zero_point * unit;
  int64_t v = p->epsilon + squares * (unit * unit) + centre * ((int64_t)centre * length - 2 * (int64_t)total);

  int32_t k = 0;
  for (; v < (int64_t)1 << 52; v *= 256) k += 4;
  for (; v < (int64_t)1 << 60; v *= 4) ++k;
  const int32_t r = (int32_t)(((uint64_t)1 << 46) / itc_root_by_newton((uint64_t)v));
  /* round_shift(d * r, 24 - k) is the rounded high word of (d << up) * (r << (8 + k - up)). Since d * d <= v, there
   * is room for d << k. */
  const int32_t up = itc_max(k - 6, 0);
  const itc_row_scale s = {(int32_t)((uint32_t)unit << up), (int32_t)((uint32_t)-centre << up), r << (8 + k - up)};
  return s;
}

ITC_KERNEL void itc_word32_normalize(const itc_normalize_params* p, const void* x, const int32_t* multiplier,
                                     const void* offset, void* y) {
  const int32_t length = p->length;
  for (int32_t row = 0; row < p->rows; ++row) {
    int32_t total = 0;
    int64_t squares = 0;
    ITC_UNROLL_4
    for (int32_t i = 0; i < length; ++i) {
      const int32_t value = itc_load(x, p->x.size, i);
      total += value;
      squares += itc_full_product(value, value);
    }
    const itc_row_scale s = itc_scale_of_row(p, total, squares);
    for (int32_t i = 0; i < length; ++i) {
      const int32_t d = (int32_t)((uint32_t)itc_load(x, p->x.size, i) * (uint32_t)s.scale + (uint32_t)s.start);
      const int64_t product = itc_full_product(d, s.factor);
      const int32_t t = (int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31);
      const int64_t addend = itc_load_wide(offset, p->offset_size, i * p->offset_step);
      const int64_t sum = addend + itc_full_product(t, multiplier[i * p->multiplier_step]);
      itc_store(y, p->y.size, i, itc_shift_and_limit(sum, p->shift, &p->y));
    }
    x = itc_at(x, p->x.size, length);
    y = itc_at_mutable(y, p->y.size, length);
  }
}

#endif
