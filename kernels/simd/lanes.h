#ifndef ITC_SIMD_LANES_H
#define ITC_SIMD_LANES_H

/* What kernels build from any vector layer. A `count` above a whole vector counts as a whole one. */

#include "kernels/simd/layer.h"

/* Runs the statements with `i` and `count` for each `step` elements of `total`; whole steps have a constant count. */
#define ITC_FOR_STEPS(total, step, ...)                  \
  do {                                                   \
    int32_t i = 0;                                       \
    for (; i < (total) / (step) * (step); i += (step)) { \
      const int32_t count = (step);                      \
      __VA_ARGS__;                                       \
    }                                                    \
    if ((total) % (step) != 0) {                         \
      const int32_t count = (total) % (step);            \
      __VA_ARGS__;                                       \
    }                                                    \
  } while (0)

#define ITC_FOR_LANES(total, ...) ITC_FOR_STEPS(total, ITC_LANES, __VA_ARGS__)

#ifndef ITC_HAS_MASKS

ITC_VECTOR_INLINE itc_vector itc_load_first_bytes(const void* from, int32_t count) {
  itc_half_wide v = (itc_half_wide)itc_splat(0);
  /* A word at a time, since a vector read back from smaller stores stalls. */
  ITC_UNROLLED for (int32_t i = 0; i < ITC_VECTOR_BYTES / 8; ++i) {
    uint64_t word = 0;
    if (count >= 8 * i + 8) {
      __builtin_memcpy(&word, (const char*)from + 8 * i, 8);
    } else if (count > 8 * i) {
      __builtin_memcpy(&word, (const char*)from + 8 * i, count & 7);
    }
    v[i] = word;
  }
  return (itc_vector)v;
}

ITC_VECTOR_INLINE void itc_store_first_bytes(void* to, itc_vector v, int32_t count) {
  __builtin_memcpy(to, &v, count & (ITC_VECTOR_BYTES - 1));
}

#endif

/* Bytes past the count read as 0. */
ITC_VECTOR_INLINE itc_vector itc_load_bytes(const void* from, int32_t count) {
  return count >= ITC_VECTOR_BYTES ? itc_load_whole(from, 4) : itc_load_first_bytes(from, count);
}

ITC_VECTOR_INLINE void itc_store_bytes(void* to, itc_vector v, int32_t count) {
  if (count >= ITC_VECTOR_BYTES) {
    itc_store_whole(to, 4, v);
  } else if (__builtin_constant_p(count) && count == ITC_VECTOR_BYTES / 2) {
    __builtin_memcpy(to, &v, ITC_VECTOR_BYTES / 2);
  } else {
    itc_store_first_bytes(to, v, count);
  }
}

ITC_VECTOR_INLINE itc_vector itc_load_lanes(const void* data, int32_t size, int32_t index, int32_t count) {
  if (count >= ITC_LANES) return itc_load_whole(itc_at(data, size, index), size);
  const itc_vector bytes = itc_load_first_bytes(itc_at(data, size, index), count * size);
  return itc_load_whole(&bytes, size);
}

ITC_VECTOR_INLINE void itc_store_lanes(void* data, int32_t size, int32_t index, itc_vector v, int32_t count) {
  if (count >= ITC_LANES) {
    itc_store_whole(itc_at_mutable(data, size, index), size, v);
  } else {
    itc_vector bytes = v;
    itc_store_whole(&bytes, size, v);
    itc_store_first_bytes(itc_at_mutable(data, size, index), bytes, count * size);
  }
}

ITC_VECTOR_INLINE void itc_store_clamped(void* data, const itc_output* y, int32_t index, itc_vector v, int32_t count) {
  itc_store_lanes(data, y->size, index, itc_min_lanes(itc_max_lanes(v, itc_splat(y->min)), itc_splat(y->max)), count);
}

typedef uint32_t itc_unsigned_vector __attribute__((vector_size(ITC_VECTOR_BYTES)));

ITC_VECTOR_INLINE itc_vector itc_wrapping_add(itc_vector a, itc_vector b) {
  return (itc_vector)((itc_unsigned_vector)a + (itc_unsigned_vector)b);
}

ITC_VECTOR_INLINE itc_vector itc_shift_left(itc_vector v, int32_t shift) {
  return (itc_vector)((itc_unsigned_vector)v << shift);
}

/* Element `index` of an array of vectors. */
ITC_VECTOR_INLINE itc_vector itc_vector_at(const void* vectors, int32_t index) {
  return itc_load_whole(itc_at(vectors, ITC_VECTOR_BYTES, index), 4);
}

ITC_VECTOR_INLINE void itc_put_vector(void* vectors, int32_t index, itc_vector v) {
  itc_store_whole(itc_at_mutable(vectors, ITC_VECTOR_BYTES, index), 4, v);
}

/* All ones in the first `count` lanes. */
ITC_VECTOR_INLINE itc_vector itc_first_lanes(int32_t count) {
  static const int32_t positions[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return count >= ITC_LANES ? itc_splat(-1) : (itc_vector)(itc_vector_at(positions, 0) < itc_splat(count));
}

ITC_VECTOR_INLINE int32_t itc_sum_of_lanes(itc_vector v) {
  int32_t sum = 0;
  for (int32_t i = 0; i < ITC_LANES; ++i) sum += v[i];
  return sum;
}

/* The sum of a row of at most 65535 elements of up to 16 bits. */
ITC_VECTOR_INLINE int32_t itc_sum_of_row(const void* row, int32_t size, int32_t length) {
  itc_vector sums = itc_splat(0);
  ITC_FOR_LANES(length, sums += itc_load_lanes(row, size, i, count));
  return itc_sum_of_lanes(sums);
}

#ifndef ITC_HAS_OWN_WIDE

ITC_VECTOR_INLINE itc_wide itc_splat_wide(uint64_t value) {
  const itc_half_wide half = (itc_half_wide)itc_splat(0) + value;
  const itc_wide v = {half, half};
  return v;
}

ITC_VECTOR_INLINE itc_wide itc_wide_at(const void* vectors, int32_t index) {
  const itc_wide v = {(itc_half_wide)itc_vector_at(vectors, index), (itc_half_wide)itc_vector_at(vectors, index + 1)};
  return v;
}

/* sum + (a * b << shift) */
ITC_VECTOR_INLINE itc_wide itc_add_product(itc_wide sum, itc_vector a, itc_vector b, int32_t shift) {
  const itc_wide product = itc_multiply_wide(a, b);
  sum.first += product.first << shift;
  sum.second += product.second << shift;
  return sum;
}

/* v >> shift, which must fit 32 bits. */
ITC_VECTOR_INLINE itc_vector itc_narrow(itc_wide v, int32_t shift) {
  return itc_wide_bits(v, itc_min(shift, 32)) >> itc_max(shift - 32, 0);
}

ITC_VECTOR_INLINE itc_wide itc_rounding(int32_t shift) { return itc_splat_wide(((uint64_t)1 << shift) >> 1); }

/* round_shift(a * b, shift), which must fit 32 bits. */
ITC_VECTOR_INLINE itc_vector itc_scale(itc_vector a, itc_vector b, int32_t shift) {
  return itc_narrow(itc_add_product(itc_rounding(shift), a, b, 0), shift);
}

#endif

#endif
