#ifndef ITC_POOL_H
#define ITC_POOL_H

/* Maximum and sum over a sliding window, in which padding takes no part. */

#include "kernels/portable/window.h"

typedef struct {
  int32_t is_max, batch;
  itc_window rows, columns;
  int32_t channels, multiplier, shift;
  itc_input x;
  itc_output y;
} itc_pool_params;

/* Channels are taken this many at a time, which lets compilers vectorize without scratch. */
#define ITC_POOL_BLOCK 8

ITC_INLINE void itc_pool_block(const itc_pool_params* p, const itc_row* rows, int32_t column, int32_t first,
                               int32_t count, void* y) {
  int64_t sums[ITC_POOL_BLOCK] = {0};
  int32_t largest[ITC_POOL_BLOCK];
  for (int32_t c = 0; c < count; ++c) largest[c] = p->y.min;
  for (int32_t i = 0; i < p->rows.kernel; ++i) {
    for (int32_t j = 0; rows[i] && j < p->columns.kernel; ++j) {
      const int32_t position = itc_window_position(&p->columns, column, j);
      if (position < 0) continue;
      const void* x = itc_at(rows[i], p->x.size, position * p->channels + first);
      if (p->is_max) {
        for (int32_t c = 0; c < count; ++c) largest[c] = itc_max(largest[c], itc_load(x, p->x.size, c));
      } else {
        for (int32_t c = 0; c < count; ++c) sums[c] += (int64_t)itc_load(x, p->x.size, c) - p->x.zero_point;
      }
    }
  }
  for (int32_t c = 0; c < count; ++c) {
    itc_store(y, p->y.size, column * p->channels + first + c,
              p->is_max ? itc_min(largest[c], p->y.max) : itc_requantize(sums[c], p->multiplier, p->shift, &p->y));
  }
}

ITC_KERNEL void itc_pool_row(const itc_pool_params* p, const itc_row* rows, void* y) {
  const int32_t whole = p->channels & -ITC_POOL_BLOCK;
  for (int32_t column = 0; column < p->columns.output; ++column) {
    for (int32_t c = 0; c < whole; c += ITC_POOL_BLOCK) itc_pool_block(p, rows, column, c, ITC_POOL_BLOCK, y);
    if (whole < p->channels) itc_pool_block(p, rows, column, whole, p->channels & (ITC_POOL_BLOCK - 1), y);
  }
}

ITC_KERNEL void itc_pool(const itc_pool_params* p, const void* x, void* y, void* scratch) {
  const int32_t x_row = p->columns.input * p->channels * p->x.size;
  const int32_t y_row = p->columns.output * p->channels * p->y.size;
  for (int32_t image = 0; image < p->batch; ++image) {
    for (int32_t row = 0; row < p->rows.output; ++row, y = (char*)y + y_row) {
      itc_list_rows(&p->rows, x, x_row, image, row, scratch);
      itc_pool_row(p, (const itc_row*)scratch, y);
    }
  }
}

#endif
