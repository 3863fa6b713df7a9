#ifndef ITC_DOT_H
#define ITC_DOT_H

/* Dot products of a 16-bit vector with four rows of a matrix, in loops that compilers vectorize at -O2. */

#include "kernels/portable/scalar.h"

/* GCC at -O2 vectorizes only loops that leave no remainder, so loops are split at a multiple of this. */
#define ITC_BLOCK 16

ITC_INLINE void itc_widen_sized(itc_i16* ITC_RESTRICT to, const void* ITC_RESTRICT from, int32_t size, int32_t count) {
  const int32_t whole = count & -ITC_BLOCK;
  for (int32_t i = 0; i < whole; ++i) to[i] = (int16_t)itc_load(from, size, i);
  for (int32_t i = whole; i < count; ++i) to[i] = (int16_t)itc_load(from, size, i);
}

ITC_INLINE void itc_widen(itc_i16* to, const void* from, int32_t size, int32_t count) {
  if (size == 1) {
    itc_widen_sized(to, from, 1, count);
  } else {
    itc_widen_sized(to, from, 2, count);
  }
}

/* Sums in 32 bits, in runs of at most `run` products. */
ITC_INLINE void itc_dot4_short(const itc_i16* x, const void* const rows[4], int32_t size, int32_t count, int32_t run,
                               int64_t sums[4]) {
  for (int32_t left = count; left > 0; left -= run) {
    const int32_t first = count - left, length = itc_min(left, run), whole = length & -ITC_BLOCK;
    const itc_i16* v = x + first;
    const void *r0 = itc_at(rows[0], size, first), *r1 = itc_at(rows[1], size, first);
    const void *r2 = itc_at(rows[2], size, first), *r3 = itc_at(rows[3], size, first);
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    for (int32_t i = 0; i < whole; ++i) {
      s0 += v[i] * (int16_t)itc_load(r0, size, i);
      s1 += v[i] * (int16_t)itc_load(r1, size, i);
      s2 += v[i] * (int16_t)itc_load(r2, size, i);
      s3 += v[i] * (int16_t)itc_load(r3, size, i);
    }
    for (int32_t i = whole; i < length; ++i) {
      s0 += v[i] * itc_load(r0, size, i);
      s1 += v[i] * itc_load(r1, size, i);
      s2 += v[i] * itc_load(r2, size, i);
      s3 += v[i] * itc_load(r3, size, i);
    }
    sums[0] += s0;
    sums[1] += s1;
    sums[2] += s2;
    sums[3] += s3;
  }
}

/* `x` was widened from elements of `x_size` bytes. With fewer than four rows left, the last one is repeated. */
ITC_INLINE void itc_dot4(const itc_i16* x, int32_t x_size, const void* matrix, int32_t size, int32_t row_stride,
                         int32_t rows_left, int32_t count, int64_t sums[4]) {
  const void* rows[4];
  for (int32_t r = 0; r < 4; ++r) {
    rows[r] = itc_at(matrix, size, itc_min(r, rows_left - 1) * row_stride);
    sums[r] = 0;
  }
  if (size == 1) {
    itc_dot4_short(x, rows, 1, count, x_size == 1 ? 65536 : 256, sums);
  } else if (x_size == 1) {
    itc_dot4_short(x, rows, 2, count, 256, sums);
  } else {
    for (int32_t r = 0; r < 4; ++r) {
      for (int32_t i = 0; i < count; ++i) sums[r] += (int32_t)(x[i] * itc_load(rows[r], 2, i));
    }
  }
}

#endif
