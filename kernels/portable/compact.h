#ifndef ITC_COMPACT_H
#define ITC_COMPACT_H

/* Moves the rows whose mask is not 0 to the front, and counts them. */

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t rows, width, size, filler;
} itc_compact_params;

ITC_KERNEL void itc_compact(const itc_compact_params* p, const void* x, const int8_t* mask, void* y, itc_i32* count) {
  const int32_t row_bytes = p->width * p->size;
  int32_t kept = 0;
  for (int32_t row = 0; row < p->rows; ++row) {
    if (mask[row]) itc_copy_bytes(itc_at_mutable(y, row_bytes, kept++), itc_at(x, row_bytes, row), row_bytes);
  }
  for (int32_t i = kept * p->width; i < p->rows * p->width; ++i) itc_store(y, p->size, i, p->filler);
  *count = kept;
}

#endif
