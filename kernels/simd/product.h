#ifndef ITC_SIMD_PRODUCT_H
#define ITC_SIMD_PRODUCT_H

/* The products behind convolutions and matrix products: staged pixels times a block of packed weights. */

#include "kernels/simd/finish.h"

ITC_VECTOR_INLINE int32_t itc_weight_bits(const itc_product* p) {
  return ITC_FOLDS ? p->w_bits : ITC_DEPTH == 2 && p->w_bits == 16 ? 16 : 8;
}

ITC_VECTOR_INLINE void itc_locate_rows(const itc_product* p, itc_tile tile, const char* x, int32_t first,
                                       const char* rows[ITC_TILE_ROWS]) {
  const int32_t gap = p->row_step - p->width * p->pixel_step;
  const int32_t stays_in_row = gap == 0 || (ITC_FOLDS && p->width * p->x_planes % tile.rows == 0 && tile.rows != 4);
  int32_t column = (int32_t)((uint32_t)first % (uint32_t)p->width);
  x += (int32_t)((uint32_t)first / (uint32_t)p->width) * p->row_step + column * p->pixel_step;
  ITC_UNROLLED for (int32_t m = 0; m < ITC_TILE_ROWS; ++m) {
    if (m > 0 && m < tile.rows && (p->x_planes == 1 || m % 2 == 0)) {
      const int32_t wraps = !stays_in_row && ++column == p->width;
      column = wraps ? 0 : column;
      x += p->pixel_step + (wraps ? gap : 0);
    }
    rows[m] = p->x_planes == 2 && m % 2 == 1 ? x + p->plane_step : x;
  }
}

/* One lane of each row against one vector of weights for each vector of sums. */
ITC_VECTOR_INLINE void itc_take_step(const itc_product* p, itc_tile tile, const char* const rows[ITC_TILE_ROWS],
                                     ptrdiff_t at, itc_block* block, itc_sums sums) {
  itc_vector weights[4] = {{0}};
  ITC_FOR_VECTORS(tile) {
    weights[n] = itc_weights(block->w, itc_weight_bits(p));
    block->w += ITC_LANES * ITC_DEPTH * itc_weight_bits(p) / 8;
  }
  if (p->prefetch_step != 0) {
    block->prefetch += p->prefetch_step;
    __builtin_prefetch((const void*)block->prefetch, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
  }
  ITC_FOR_ROWS(tile) {
    const itc_vector shared = itc_broadcast(rows[m] + at);
    ITC_FOR_VECTORS(tile) {
      const itc_vector x = tile.depthwise ? itc_operand(rows[m] + at + n * ITC_VECTOR_BYTES) : shared;
      sums[m][n] = itc_dot(sums[m][n], x, weights[n], p->pairs_fit);
    }
  }
}

ITC_VECTOR_INLINE void itc_accumulate(const itc_product* p, itc_tile tile, itc_block* block, int32_t first,
                                      itc_sums sums) {
  /* A depthwise layer's runs have one lane, so the columns of its window take their place. */
  const int32_t columns = tile.depthwise ? 1 : p->tap_columns, run = tile.depthwise ? p->tap_columns : p->run;
  const ptrdiff_t step = tile.depthwise ? p->tap_column_step : 4;
  const int32_t unrolled = ITC_FOLDS && run <= 3 ? run : 1;
  const char* const w = block->w;
  const char* rows[ITC_TILE_ROWS];
  itc_locate_rows(p, tile, block->x, first, rows);
  for (int32_t i = 0; i < p->tap_rows; ++i) {
    for (int32_t j = 0; j < columns; ++j) {
      const ptrdiff_t start = i * p->tap_row_step + j * p->tap_column_step;
      for (ptrdiff_t at = start; at < start + run * step; at += unrolled * step) {
        ITC_UNROLLED for (int32_t k = 0; k < 3; ++k) {
          if (k < unrolled) itc_take_step(p, tile, rows, at + k * step, block, sums);
        }
      }
    }
  }
  block->w = w;
}

ITC_VECTOR_INLINE void itc_run_tile(const itc_product* p, itc_tile tile, itc_block* block, int32_t first) {
  const int32_t has_nibbles = itc_weight_bits(p) == 4;
  itc_sums sums, starts;
  ITC_UNROLLED for (int32_t n = 0; n < 4; ++n) {
    starts[0][n] =
        p->finish != ITC_FINISH_WIDE && n < tile.vectors ? itc_vector_at(block->constants, 3 * n) : itc_splat(0);
    starts[1][n] = p->x_planes == 1 ? starts[0][n] : itc_splat(0);
    ITC_UNROLLED for (int32_t m = 0; m < ITC_TILE_ROWS; ++m) sums[m][n] = has_nibbles ? itc_splat(0) : starts[m % 2][n];
  }
  itc_accumulate(p, tile, block, first, sums);
  if (has_nibbles) {
    ITC_FOR_ROWS(tile) { ITC_FOR_VECTORS(tile) sums[m][n] = itc_wrapping_add(sums[m][n] >> 4, starts[m % 2][n]); }
  }
  itc_finish(p, tile, block, first, sums);
}

/* Covers the pixels with large tiles, then with smaller ones. A last tile moves back over pixels that are done. */
ITC_VECTOR_INLINE void itc_run_tiles(const itc_product* p, int32_t vectors, int32_t depthwise, itc_block* block) {
  const int32_t is_tall = ITC_FOLDS && ITC_TILE_VECTORS == 4 && vectors == 1 && p->width * p->x_planes % 16 == 0;
  const itc_tile large = {is_tall ? 16 : vectors == ITC_TILE_VECTORS ? 6 : 8, vectors, depthwise};
  const itc_tile medium = {4, vectors, depthwise}, small = {p->x_planes == 1 ? 1 : 2, vectors, depthwise};
  const int32_t pixels = p->pixels, in_large = large.rows / small.rows, in_medium = medium.rows / small.rows;
  const int32_t large_end = pixels >= in_large && pixels % in_large > in_medium ? pixels : pixels - pixels % in_large;
  const int32_t medium_end = pixels >= in_medium && pixels - large_end > 1 ? pixels : large_end;
  for (int32_t i = 0; i < large_end; i += in_large) {
    itc_run_tile(p, large, block, large_end % in_large == 0 ? i : itc_min(i, pixels - in_large));
  }
  for (int32_t i = large_end; i < medium_end; i += in_medium)
    itc_run_tile(p, medium, block, itc_min(i, pixels - in_medium));
  for (int32_t i = medium_end; i < pixels; ++i) itc_run_tile(p, small, block, i);
}

ITC_SHARED void itc_run_block(const itc_product* p, itc_block block) {
#ifdef ITC_VARIABLE_PARAMS
  const itc_product own = *p;
#define ITC_CASE(n)                                  \
  if ((n) <= ITC_TILE_VECTORS && own.vectors == (n)) \
  own.depthwise ? itc_run_tiles(&own, n, 1, &block) : itc_run_tiles(&own, n, 0, &block)
  ITC_CASE(1);
  ITC_CASE(2);
  ITC_CASE(3);
  ITC_CASE(4);
#undef ITC_CASE
#else
  itc_run_tiles(p, p->vectors, p->depthwise, &block);
#endif
}

#endif
