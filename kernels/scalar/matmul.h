#ifndef ITC_SCALAR_MATMUL_H
#define ITC_SCALAR_MATMUL_H

/* Batched matrix product on the tiles of a convolution: a band of b's columns is laid out as 16-bit weights, and the
 * rows of a are the pixels. The last band may overlap the one before. */

#include "kernels/portable/walk.h"
#include "kernels/scalar/tile.h"

typedef struct {
  itc_tile tile;
  itc_walk walk;
  itc_view a, b;
  int32_t multiplier;
} itc_scalar_matmul_params;

/* A band is a whole number of blocks. */
ITC_INLINE void itc_lay_out_band(const itc_scalar_matmul_params* p, const void* b, char* weights,
                                 itc_channel* channel) {
  const itc_tile* t = &p->tile;
  for (int32_t first = 0; first < t->channels; first += t->block, weights += t->block_bytes) {
    for (int32_t j = 0; j < t->block; ++j, ++channel, b = itc_at(b, p->b.size, p->b.column_stride)) {
      int32_t total = 0;
      for (int32_t k = 0; k < t->depth; ++k) {
        const int32_t value = itc_load(b, p->b.size, k * p->b.row_stride) - p->b.zero_point;
        ((itc_i16*)weights)[k * t->block + j] = (int16_t)value;
        total += value;
      }
      channel->bias = -p->a.zero_point * total;
      channel->multiplier = p->multiplier;
    }
  }
}

ITC_INLINE void itc_scalar_matmul(const itc_scalar_matmul_params* p, const int32_t* axes, const void* a, const void* b,
                                  void* y, itc_i32* sums, itc_dot* dot) {
  const itc_tile* t = &p->tile;
  const int32_t rows = p->walk.rows, columns = p->walk.columns;
  itc_i32* staged = sums + t->chunk * t->pixels;
  itc_channel* channels = (itc_channel*)(staged + t->depth * t->pixels);
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const void* left = itc_at(a, p->a.size, itc_plane_start(&p->walk, axes, 0, &p->a, plane));
    const void* right = itc_at(b, p->b.size, itc_plane_start(&p->walk, axes, 1, &p->b, plane));
    for (int32_t next = 0; next < columns; next += t->channels) {
      const int32_t band = itc_min(next, columns - t->channels);
      itc_lay_out_band(p, itc_at(right, p->b.size, band * p->b.column_stride), (char*)(channels + t->channels),
                       channels);
      for (int32_t top = 0; top < rows; top += t->pixels) {
        const int32_t pixels = rows % t->pixels == 0 ? t->pixels : itc_min(t->pixels, rows - top);
        for (int32_t i = 0; i < pixels; ++i) {
          const void* row = itc_at(left, p->a.size, (top + i) * p->a.row_stride);
          itc_stage(t, staged + i, 0, row, row, p->a.size, p->a.column_stride, t->depth);
        }
        itc_run_tile(t, staged, channels + t->channels, channels, NULL, pixels,
                     itc_at_mutable(y, t->scaler.y.size, (plane * rows + top) * columns + band), columns, sums, dot,
                     dot);
      }
    }
  }
}

#endif
