#ifndef ITC_M4_POOL_H
#define ITC_M4_POOL_H

/* Pooling and sums of 8-bit and 16-bit tensors, four channels at a time. There are at least four, and the last four may
 * overlap those before them. */

#include "kernels/cortex_m4/dsp.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/sum.h"

typedef itc_pool_params itc_m4_pool_params;
typedef itc_sum_params itc_m4_sum_params;

/* Adds `count` pixels, `step` bytes apart, to four sums. A half holds the sum of 256 bytes. */
ITC_INLINE void itc_m4_add_byte_pixels(int32_t sums[4], const char* x, int32_t step, int32_t count) {
  for (; count > 0; count -= 256) {
    uint32_t even = 0, odd = 0;
    const int32_t run = itc_min(count, 256);
    ITC_UNROLL_4
    for (int32_t i = 0; i < run; ++i) {
      const uint32_t word = *(const itc_unaligned_word*)(x + i * step);
      even = itc_add_even_bytes(even, word);
      odd = itc_add_odd_bytes(odd, word);
    }
    sums[0] += (int16_t)even;
    sums[1] += (int16_t)odd;
    sums[2] += (int32_t)even >> 16;
    sums[3] += (int32_t)odd >> 16;
    if (count > 256) x += 256 * step;
  }
}

ITC_INLINE void itc_m4_add_pixels(int32_t sums[4], const char* x, int32_t size, int32_t step, int32_t count) {
  if (size == 1) itc_m4_add_byte_pixels(sums, x, step, count);
  for (int32_t i = 0; size == 2 && i < count; ++i) {
    ITC_UNROLL_4
    for (int32_t c = 0; c < 4; ++c) sums[c] += itc_load(x + i * step, 2, c);
  }
}

ITC_INLINE void itc_m4_store_sums(void* y, int32_t at, const int32_t sums[4], int32_t excess, int32_t multiplier,
                                  int32_t shift, const itc_output* out) {
  ITC_UNROLL_4
  for (int32_t i = 0; i < 4; ++i)
    itc_store(y, out->size, at + i, itc_requantize_word(sums[i] - excess, multiplier, shift, out));
}

ITC_KERNEL void itc_m4_sum(const itc_sum_params* p, const void* x, void* y) {
  const int32_t channels = p->axis.inner, length = p->axis.length;
  for (int32_t o = 0; o < p->axis.outer; ++o) {
    for (int32_t next = 0; next < channels; next += 4) {
      const int32_t c = itc_min(next, channels - 4);
      int32_t sums[4] = {0, 0, 0, 0};
      itc_m4_add_pixels(sums, itc_at(x, p->x.size, o * length * channels + c), p->x.size, channels * p->x.size, length);
      itc_m4_store_sums(y, o * channels + c, sums, p->x.zero_point * length, p->multiplier, p->shift, &p->y);
    }
  }
}

/* Limits each element to the output's range. Inverting the bits reverses the order. */
ITC_INLINE uint32_t itc_m4_limit_lanes(uint32_t word, const itc_output* y) {
  if (y->max == (y->size == 1 ? INT8_MAX : INT16_MAX)) return word;
  return ~itc_larger_lanes(~word, itc_in_each_lane(~y->max, y->size), y->size);
}

ITC_KERNEL void itc_m4_pool_row(const itc_pool_params* p, const itc_row* rows, void* y) {
  const itc_window* w = &p->columns;
  const int32_t size = p->x.size, step = w->dilation * p->channels * size;
  const int32_t block = p->is_max ? 4 / size : 4;
  const int32_t overhang = (w->output - 1) * w->stride + (w->kernel - 1) * w->dilation + 1 - w->input;
  for (int32_t column = 0; column < w->output; ++column) {
    int32_t first = column * w->stride - w->pad_before, taps = w->kernel;
    if (w->pad_before > 0 || overhang > w->pad_before) {
      for (; taps > 0 && first < 0; first += w->dilation) --taps;
      while (taps > 0 && first + (taps - 1) * w->dilation >= w->input) --taps;
    }
    for (int32_t next = 0; next < p->channels; next += block) {
      const int32_t c = itc_min(next, p->channels - block), at = column * p->channels + c;
      int32_t sums[4] = {0, 0, 0, 0}, count = 0;
      uint32_t largest = itc_in_each_lane(p->y.min, size);
      for (int32_t r = 0; r < p->rows.kernel; ++r) {
        if (!rows[r] || taps == 0) continue;
        const char* x = (const char*)itc_at(rows[r], size, first * p->channels + c);
        if (!p->is_max) itc_m4_add_pixels(sums, x, size, step, taps);
        for (int32_t t = 0; p->is_max && t < taps; ++t)
          largest = itc_larger_lanes(largest, *(const itc_unaligned_word*)(x + t * step), size);
        count += taps;
      }
      if (p->is_max) {
        *(itc_unaligned_word*)itc_at_mutable(y, size, at) = itc_m4_limit_lanes(largest, &p->y);
      } else {
        itc_m4_store_sums(y, at, sums, p->x.zero_point * count, p->multiplier, p->shift, &p->y);
      }
    }
  }
}

#endif
