#ifndef ITC_SCALAR_H
#define ITC_SCALAR_H

/* The scalar arithmetic that every kernel shares. A right shift of a negative number is taken to round down. */

#include <stddef.h>
#include <stdint.h>

/* Layers reuse the same memory for elements of different types, which `may_alias` tells the optimizer. */
#ifdef __GNUC__
#define ITC_KERNEL static inline __attribute__((unused))
#define ITC_INLINE static inline __attribute__((unused, always_inline))
#define ITC_ALIAS __attribute__((may_alias))
#define ITC_RESTRICT __restrict__
#else
#define ITC_KERNEL static inline
#define ITC_INLINE static inline
#define ITC_ALIAS
#define ITC_RESTRICT
#endif

typedef int16_t ITC_ALIAS itc_i16;
typedef int32_t ITC_ALIAS itc_i32;
typedef int64_t ITC_ALIAS itc_i64;

/* `size` is the size of an element in bytes. */
typedef struct {
  int32_t size, zero_point;
} itc_input;

typedef struct {
  int32_t size, zero_point, min, max;
} itc_output;

ITC_INLINE int32_t itc_load(const void* data, int32_t size, int32_t index) {
  if (size == 1) return ((const int8_t*)data)[index];
  if (size == 2) return ((const itc_i16*)data)[index];
  return ((const itc_i32*)data)[index];
}

/* Reads a constant array whose elements take 8 bytes only if one of them needs more than 4. */
ITC_INLINE int64_t itc_load_wide(const void* data, int32_t size, int32_t index) {
  return size == 8 ? ((const int64_t*)data)[index] : ((const int32_t*)data)[index];
}

ITC_INLINE void itc_store(void* data, int32_t size, int32_t index, int32_t value) {
  if (size == 1) {
    ((int8_t*)data)[index] = (int8_t)value;
  } else if (size == 2) {
    ((itc_i16*)data)[index] = (int16_t)value;
  } else {
    ((itc_i32*)data)[index] = value;
  }
}

ITC_INLINE const void* itc_at(const void* data, int32_t size, int32_t index) {
  return (const char*)data + (ptrdiff_t)index * size;
}

ITC_INLINE void* itc_at_mutable(void* data, int32_t size, int32_t index) {
  return (char*)data + (ptrdiff_t)index * size;
}

/* Compilers turn this into memcpy, and it needs no C library header. */
ITC_INLINE void itc_copy_bytes(void* ITC_RESTRICT to, const void* ITC_RESTRICT from, int32_t count) {
  for (int32_t i = 0; i < count; ++i) ((char*)to)[i] = ((const char*)from)[i];
}

ITC_INLINE int32_t itc_min(int32_t a, int32_t b) { return a < b ? a : b; }

ITC_INLINE int32_t itc_max(int32_t a, int32_t b) { return a > b ? a : b; }

ITC_INLINE int32_t itc_clamp(int64_t value, int32_t min, int32_t max) {
  const int64_t raised = value < min ? min : value;
  return (int32_t)(raised > max ? max : raised);
}

/* Divides by a power of two, rounding ties up. */
ITC_INLINE int64_t itc_round_shift(int64_t value, int32_t shift) {
  return (value + (((int64_t)1 << shift) >> 1)) >> shift;
}

ITC_INLINE int32_t itc_requantize(int64_t value, int32_t multiplier, int32_t shift, const itc_output* y) {
  return itc_clamp(itc_round_shift(value * multiplier, shift) + y->zero_point, y->min, y->max);
}

/* Reads a table whose entries are `1 << step_bits` apart, along the line between two of them. */
ITC_INLINE int32_t itc_interpolate(const void* table, int32_t size, uint32_t position, int32_t step_bits) {
  const int32_t index = (int32_t)(position >> step_bits);
  const int32_t low = itc_load(table, size, index);
  if (step_bits == 0) return low;
  const int64_t rise = (int64_t)itc_load(table, size, index + 1) - low;
  return (int32_t)(low + itc_round_shift(rise * (position - ((uint32_t)index << step_bits)), step_bits));
}

#endif
