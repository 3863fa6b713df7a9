#ifndef ITC_NORMALIZE_H
#define ITC_NORMALIZE_H

/* Layer and RMS normalization of each row. A step is 0 where one multiplier or offset serves the whole row. */

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t rows, length, centered, multiplier_step, offset_step, offset_size, shift;
  int64_t epsilon;
  itc_input x;
  itc_output y;
} itc_normalize_params;

/* An element d of a row becomes round_shift(d * factor, shift), which is d / sqrt(v) with 22 fraction bits. */
typedef struct {
  int64_t factor;
  int32_t shift;
} itc_inverse_root;

/* The square root of a value below 2^62, rounded down, one bit at a time. */
ITC_INLINE uint32_t itc_square_root(uint64_t value) {
  uint64_t root = 0;
  for (uint64_t bit = (uint64_t)1 << 60; bit != 0; bit >>= 2) {
    const uint64_t trial = root + bit, fits = value >= trial ? ~(uint64_t)0 : 0;
    value -= trial & fits;
    root = (root >> 1) + (bit & fits);
  }
  return (uint32_t)root;
}

ITC_INLINE itc_inverse_root itc_invert_root(int64_t v) {
  int32_t k = 0;
  for (; v < (int64_t)1 << 60; v *= 4) ++k;
  const int64_t r = ((int64_t)1 << 46) / itc_square_root((uint64_t)v);
  const itc_inverse_root result = {r << itc_max(k - 24, 0), itc_max(24 - k, 0)};
  return result;
}

/* What an element of x is multiplied by, so that the centre of an 8-bit row keeps 7 fraction bits. */
ITC_INLINE int32_t itc_normalize_unit(const itc_normalize_params* p) { return p->x.size == 1 ? 128 : 1; }

ITC_INLINE int32_t itc_normalize_centre(const itc_normalize_params* p, int64_t sum) {
  if (!p->centered) return p->x.zero_point * itc_normalize_unit(p);
  /* C's division rounds toward zero, so the dividend is first made positive. */
  return (int32_t)((sum * itc_normalize_unit(p) + p->length / 2 + (int64_t)32768 * p->length) / p->length) - 32768;
}

ITC_KERNEL void itc_normalize(const itc_normalize_params* params, const void* x, const int32_t* multiplier,
                              const void* offset, void* y) {
  const itc_normalize_params p = *params;
  const int32_t unit = itc_normalize_unit(&p);
  for (int32_t start = 0; start < p.rows * p.length; start += p.length) {
    int64_t sum = 0, v = p.epsilon;
    for (int32_t i = 0; p.centered && i < p.length; ++i) sum += itc_load(x, p.x.size, start + i);
    const int32_t centre = itc_normalize_centre(&p, sum);
    for (int32_t i = 0; i < p.length; ++i) {
      const int32_t d = itc_load(x, p.x.size, start + i) * unit - centre;
      v += (int64_t)d * d;
    }
    const itc_inverse_root inverse = itc_invert_root(v);
    for (int32_t i = 0; i < p.length; ++i) {
      const int32_t d = itc_load(x, p.x.size, start + i) * unit - centre;
      const int32_t t = (int32_t)itc_round_shift(d * inverse.factor, inverse.shift);
      const int64_t scaled =
          (int64_t)t * multiplier[i * p.multiplier_step] + itc_load_wide(offset, p.offset_size, i * p.offset_step);
      itc_store(y, p.y.size, start + i, itc_clamp(scaled >> p.shift, p.y.min, p.y.max));
    }
  }
}

#endif
