#ifndef ITC_M4_DSP_H
#define ITC_M4_DSP_H

/* Instructions of the DSP extension, on the four bytes or two halves of a word. */

#include "kernels/word32/scale.h"

typedef uint32_t __attribute__((may_alias, aligned(1))) itc_unaligned_word;

/* Adds bytes 0 and 2 of a word to the halves of `sums`. */
ITC_INLINE uint32_t itc_add_even_bytes(uint32_t sums, uint32_t word) {
  __asm__("sxtab16 %0, %0, %1" : "+r"(sums) : "r"(word));
  return sums;
}

ITC_INLINE uint32_t itc_add_odd_bytes(uint32_t sums, uint32_t word) {
  __asm__("sxtab16 %0, %0, %1, ror #8" : "+r"(sums) : "r"(word));
  return sums;
}

/* The larger of each pair of elements of 1 or 2 bytes. */
ITC_INLINE uint32_t itc_larger_lanes(uint32_t a, uint32_t b, int32_t size) {
  uint32_t result;
  if (size == 1) {
    __asm__("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
  } else {
    __asm__("ssub16 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
  }
  return result;
}

ITC_INLINE uint32_t itc_in_each_lane(int32_t value, int32_t size) {
  return size == 1 ? (uint8_t)value * 0x01010101u : (uint16_t)value * 0x00010001u;
}

#endif
