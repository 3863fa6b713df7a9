#ifndef ITC_SCALAR_LINEAR_H
#define ITC_SCALAR_LINEAR_H

/* A linear layer, one row at a time. Nothing is staged, and the tile has one pixel. */

#include "kernels/scalar/tile.h"

typedef struct {
  itc_tile tile;
  int32_t rows, x_size, outputs;
  /* The inner loop leaves nested sums as they are. */
  int32_t is_nested;
} itc_scalar_linear_params;

/* Nested sums come from a word of four weights, each raised by 128, that is used whole and shifted down by one, two and
 * three bytes. So a sum also holds 256 times the next. */
ITC_INLINE void itc_unnest(itc_i32* sums, int32_t count, int32_t x_total) {
  for (const itc_i32* end = sums + count; sums < end; sums += 4) {
    ITC_UNROLLED for (int32_t i = 0; i < 4; ++i) {
      const uint32_t inner = i < 3 ? (uint32_t)sums[i + 1] << 8 : 0;
      sums[i] = (int32_t)((uint32_t)sums[i] - inner - ((uint32_t)x_total << 7));
    }
  }
}

/* As itc_add_outliers, for inputs that are not staged. */
ITC_INLINE const int32_t* itc_add_byte_outliers(const int8_t* x, const int32_t* list, itc_i32* sums) {
  for (int32_t entry = *list++; entry != 0; entry = *list++)
    sums[entry & 255] += x[entry >> 16] * ((int16_t)entry >> 8);
  return list;
}

/* The tile may have a few more channels than there are outputs. */
ITC_INLINE void itc_scalar_linear(const itc_scalar_linear_params* p, const void* x, const void* weights,
                                  const itc_channel* channels, const int32_t* outliers, void* y, itc_i32* sums,
                                  itc_dot* dot, itc_dot* tail) {
  const itc_tile* t = &p->tile;
  for (int32_t row = 0; row < p->rows; ++row, x = itc_at(x, p->x_size, t->depth)) {
    uint32_t x_total = 0;
    for (int32_t i = 0; i < p->is_nested * t->depth; ++i) x_total += (uint32_t)itc_load(x, p->x_size, i);
    const void* w = weights;
    const int32_t* list = outliers;
    for (int32_t first = 0; first < t->channels; first += t->chunk) {
      const int32_t count = itc_min(t->chunk, p->outputs - first);
      itc_sum_chunk(t, x, w, first, sums, dot, tail);
      if (p->is_nested) itc_unnest(sums, count, (int32_t)x_total);
      if (t->has_outliers) list = itc_add_byte_outliers((const int8_t*)x, list, sums);
      itc_finish_chunk(t, sums, channels + first, count, 1, y, 0);
      y = itc_at_mutable(y, t->scaler.y.size, count);
      w = itc_at(w, t->block_bytes, t->chunk / t->block);
    }
  }
}

#endif
