#ifndef ITC_SCALAR_SCALE_H
#define ITC_SCALAR_SCALE_H

/* Requantization of 32-bit sums without 64-bit arithmetic. Every method gives the bits of itc_requantize. */

#include "kernels/word32/scale.h"

#ifdef __GNUC__
#define ITC_UNROLLED _Pragma("GCC unroll 64")
#else
#define ITC_UNROLLED
#endif

enum {
  ITC_SCALE_WIDE,
  /* The shift is at least 33, once the sum has moved up by `left` bits. */
  ITC_SCALE_HIGH,
  /* Likewise, on a core whose products have only 32 bits. */
  ITC_SCALE_HIGH_BY_HALVES,
  /* The upper half of a channel's multiplier holds all of its bits, and the lower half its shift less 17. */
  ITC_SCALE_SHORT
};

typedef struct {
  int32_t method, left, shift;
  itc_output y;
} itc_scaler;

typedef struct {
  itc_i32 bias, multiplier;
} itc_channel;

ITC_INLINE int32_t itc_scale(const itc_scaler* s, int32_t sum, int32_t multiplier) {
  if (s->method == ITC_SCALE_WIDE) return itc_requantize_word(sum, multiplier, s->shift, &s->y);
  /* The zero point and the half that rounds, in half steps. */
  const int32_t halves = 2 * s->y.zero_point + 1;
  int32_t value = 0;
  if (s->method == ITC_SCALE_SHORT) {
    const uint32_t factor = (uint32_t)multiplier >> 16;
    const int32_t high = (sum >> 16) * (int32_t)factor + (int32_t)(((uint32_t)sum & 0xFFFF) * factor >> 16);
    value = ((high >> (multiplier & 31)) + halves) >> 1;
  } else {
    const int32_t raised = sum * (1 << s->left), excess = s->shift - 33;
    const int32_t high = s->method == ITC_SCALE_HIGH ? (int32_t)((int64_t)raised * multiplier >> 32)
                                                     : itc_high_by_halves(raised, multiplier);
    value = excess < 14 ? (high + halves * (1 << excess)) >> (excess + 1) : ((high >> excess) + halves) >> 1;
  }
  return itc_limit(value, &s->y);
}

#endif
