#ifndef ITC_SCALAR_POOL_H
#define ITC_SCALAR_POOL_H

/* Pooling and sums whose totals fit 32 bits, two channels at a time. The last two may overlap those before them. */

#include "kernels/portable/axis.h"
#include "kernels/portable/window.h"
#include "kernels/scalar/scale.h"

typedef struct {
  itc_window columns;
  int32_t is_max, kernel_rows, channels, multiplier;
  /* Whether any window reaches past the first or last row, or past the first or last column. */
  int32_t has_pad_rows, has_pad_columns;
  itc_input x;
  itc_scaler scaler;
} itc_scalar_pool_params;

typedef struct {
  itc_axis axis;
  int32_t multiplier;
  itc_input x;
  itc_scaler scaler;
} itc_scalar_sum_params;

/* Folds `count` pixels, `step` elements apart, into the totals of two adjacent channels, or of one twice. */
ITC_INLINE void itc_fold_pixels(int32_t totals[2], int is_max, const void* x, int32_t size, int32_t second,
                                int32_t step, int32_t count) {
  ITC_UNROLL_4
  for (int32_t i = 0; i < count; ++i) {
    const int32_t u = itc_load(x, size, i * step), v = itc_load(x, size, i * step + second);
    totals[0] = is_max ? itc_max(totals[0], u) : totals[0] + u;
    totals[1] = is_max ? itc_max(totals[1], v) : totals[1] + v;
  }
}

ITC_INLINE void itc_scalar_sum(const itc_scalar_sum_params* p, const void* x, void* y) {
  const int32_t channels = p->axis.inner, second = channels > 1, start = -p->x.zero_point * p->axis.length;
  for (int32_t o = 0; o < p->axis.outer; ++o) {
    for (int32_t next = 0; next < channels; next += 2) {
      const int32_t c = itc_min(next, channels - 1 - second);
      int32_t totals[2] = {start, start};
      itc_fold_pixels(totals, 0, itc_at(x, p->x.size, o * p->axis.length * channels + c), p->x.size, second, channels,
                      p->axis.length);
      for (int32_t i = 0; i <= second; ++i) {
        itc_store(y, p->scaler.y.size, o * channels + c + i, itc_scale(&p->scaler, totals[i], p->multiplier));
      }
    }
  }
}

ITC_INLINE void itc_scalar_pool(const itc_scalar_pool_params* p, const itc_row* rows, void* y) {
  const itc_window* w = &p->columns;
  const itc_output* out = &p->scaler.y;
  const int32_t second = p->channels > 1;
  for (int32_t column = 0; column < w->output; ++column, y = itc_at_mutable(y, out->size, p->channels)) {
    int32_t first = column * w->stride - w->pad_before;
    const int32_t taps = p->has_pad_columns ? itc_trim_window(w, &first) : w->kernel;
    for (int32_t next = 0; next < p->channels; next += 2) {
      const int32_t c = p->channels % 2 ? itc_min(next, p->channels - 1 - second) : next;
      int32_t totals[2] = {p->is_max ? out->min : 0, p->is_max ? out->min : 0}, count = 0;
      for (int32_t r = 0; r < p->kernel_rows; ++r) {
        if (p->has_pad_rows && !rows[r]) continue;
        itc_fold_pixels(totals, p->is_max, itc_at(rows[r], p->x.size, first * p->channels + c), p->x.size, second,
                        w->dilation * p->channels, taps);
        count += taps;
      }
      ITC_UNROLLED for (int32_t i = 0; i <= second; ++i) {
        itc_store(y, out->size, c + i,
                  p->is_max ? itc_min(totals[i], out->max)
                            : itc_scale(&p->scaler, totals[i] - count * p->x.zero_point, p->multiplier));
      }
    }
  }
}

#endif
