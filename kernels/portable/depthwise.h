#ifndef ITC_DEPTHWISE_H
#define ITC_DEPTHWISE_H

/* Convolution with one channel per group and 32-bit sums. As conv.h, but the weights are [rows][columns][channels]. */

#include "kernels/portable/dot.h"
#include "kernels/portable/window.h"

typedef struct {
  int32_t batch;
  itc_window rows, columns;
  int32_t channels, x_size, w_size, shift;
  itc_output y;
} itc_depthwise_params;

ITC_INLINE void itc_depthwise_tap(itc_i32* ITC_RESTRICT sums, const void* ITC_RESTRICT x, int32_t x_size,
                                  const void* ITC_RESTRICT w, int32_t w_size, int32_t count) {
  const int32_t whole = count & -ITC_BLOCK;
  for (int32_t c = 0; c < whole; ++c) sums[c] += itc_load(x, x_size, c) * itc_load(w, w_size, c);
  for (int32_t c = whole; c < count; ++c) sums[c] += itc_load(x, x_size, c) * itc_load(w, w_size, c);
}

/* The scratch holds one 32-bit sum per channel. */
ITC_KERNEL void itc_depthwise_row(const itc_depthwise_params* p, const itc_row* rows, const void* w, const void* pad,
                                  const int32_t* bias, const int32_t* multiplier, void* y, void* scratch) {
  const int32_t channels = p->channels;
  const itc_output out = p->y;
  itc_i32* sums = (itc_i32*)scratch;
  for (int32_t column = 0; column < p->columns.output; ++column) {
    itc_copy_bytes(sums, bias, 4 * channels);
    for (int32_t i = 0; i < p->rows.kernel; ++i) {
      for (int32_t j = 0; j < p->columns.kernel; ++j) {
        const int32_t position = rows[i] ? itc_window_position(&p->columns, column, j) : -1;
        const void* pixel = position < 0 ? pad : itc_at(rows[i], p->x_size, position * channels);
        const void* tap = itc_at(w, p->w_size, (i * p->columns.kernel + j) * channels);
        if (p->x_size == 1 && p->w_size == 1) {
          itc_depthwise_tap(sums, pixel, 1, tap, 1, channels);
        } else {
          itc_depthwise_tap(sums, pixel, p->x_size, tap, p->w_size, channels);
        }
      }
    }
    for (int32_t c = 0; c < channels; ++c) {
      itc_store(y, out.size, column * channels + c, itc_requantize(sums[c], multiplier[c], p->shift, &out));
    }
  }
}

ITC_KERNEL void itc_depthwise(const itc_depthwise_params* p, const void* x, const void* w, const void* pad,
                              const int32_t* bias, const int32_t* multiplier, void* y, void* scratch) {
  const int32_t x_row = p->columns.input * p->channels * p->x_size;
  const int32_t y_row = p->columns.output * p->channels * p->y.size;
  for (int32_t image = 0; image < p->batch; ++image) {
    for (int32_t row = 0; row < p->rows.output; ++row, y = (char*)y + y_row) {
      void* rest = itc_list_rows(&p->rows, x, x_row, image, row, scratch);
      itc_depthwise_row(p, (const itc_row*)scratch, w, pad, bias, multiplier, y, rest);
    }
  }
}

#endif
