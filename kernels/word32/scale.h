#ifndef ITC_WORD32_SCALE_H
#define ITC_WORD32_SCALE_H

/* The arithmetic of kernels/portable/scalar.h for cores with 32-bit registers and outputs of up to 16 bits. The
 * branches are on parameters, which are constants wherever these kernels are used. */

#include "kernels/portable/scalar.h"

#if defined(__GNUC__) && !defined(__clang__) && !defined(__OPTIMIZE_SIZE__) && __GNUC__ >= 8
#define ITC_UNROLL_4 _Pragma("GCC unroll 4")
#else
#define ITC_UNROLL_4
#endif

/* GCC does not find Arm's saturating instruction in unrolled loops. */
ITC_INLINE int32_t itc_limit_to(int32_t value, int32_t min, int32_t max) {
#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FEATURE_SAT)
  if (min == INT8_MIN && max == INT8_MAX) {
    __asm__("ssat %0, #8, %1" : "=r"(value) : "r"(value));
    return value;
  }
  if (min == INT16_MIN && max == INT16_MAX) {
    __asm__("ssat %0, #16, %1" : "=r"(value) : "r"(value));
    return value;
  }
#endif
  return itc_min(itc_max(value, min), max);
}

ITC_INLINE int32_t itc_limit(int32_t value, const itc_output* y) { return itc_limit_to(value, y->min, y->max); }

/* The upper word of a product, for cores whose multiplication gives only the lower. */
ITC_INLINE int32_t itc_high_by_halves(int32_t a, int32_t b) {
  const int32_t a1 = a >> 16, a0 = a & 0xFFFF, b1 = b >> 16, b0 = b & 0xFFFF;
  const int32_t first = a1 * b0 + (int32_t)((uint32_t)a0 * (uint32_t)b0 >> 16);
  const int32_t second = a0 * b1 + (first & 0xFFFF);
  return a1 * b1 + (first >> 16) + (second >> 16);
}

#if defined(__GNUC__) && defined(__thumb__) && !defined(__thumb2__)
/* The compiler's library would multiply two 64-bit numbers, in twice the time. */
static __attribute__((noinline, unused)) int64_t itc_full_product(int32_t a, int32_t b) {
  return (int64_t)((uint64_t)(uint32_t)itc_high_by_halves(a, b) << 32 | (uint32_t)a * (uint32_t)b);
}
#else
ITC_INLINE int64_t itc_full_product(int32_t a, int32_t b) { return (int64_t)a * b; }
#endif

/* clamp(value >> shift) */
ITC_INLINE int32_t itc_shift_and_limit(int64_t value, int32_t shift, const itc_output* y) {
  const int32_t high = (int32_t)(value >> 32);
  if (shift >= 32) return itc_limit(high >> (shift - 32), y);
  if (shift < 4) return itc_clamp(value >> shift, y->min, y->max);
  /* With the high word limited, the result fits a word and still saturates any output. */
  const int32_t reach = shift > 16 ? 1 << 15 : shift > 8 ? 1 << 7 : 1 << (shift - 2);
  const int32_t top = itc_limit_to(high, -reach, reach - 1);
  return itc_limit((int32_t)((uint32_t)top << (32 - shift) | (uint32_t)value >> shift), y);
}

ITC_INLINE int32_t itc_requantize_word(int32_t value, int32_t multiplier, int32_t shift, const itc_output* y) {
  const int64_t product = itc_full_product(value, multiplier);
  const int32_t offset = 2 * y->zero_point + 1;
  if (shift >= 33) return itc_limit((((int32_t)(product >> 32) >> (shift - 33)) + offset) >> 1, y);
  return itc_shift_and_limit(product + (offset * ((int64_t)1 << shift) >> 1), shift, y);
}

#endif
