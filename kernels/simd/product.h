#ifndef ITC_SIMD_PRODUCT_H
#define ITC_SIMD_PRODUCT_H

/* The register tile behind convolutions and matrix products: up to 8 staged pixels by up to 4 vectors of outputs. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

#define ITC_TILE_ROWS 8

typedef struct {
  const char *x, *w, *constants;
  const itc_i64* row_addends; /* One for each pixel, or null. */
  void* y;
  int32_t count;      /* The outputs of a pixel in this block. */
  uintptr_t prefetch; /* The next weights to fetch, which may lie past the last. */
} itc_block;

/* A tile's size, which must be constant. Each plane of a pixel takes a row. */
typedef struct {
  int32_t rows, vectors, depthwise;
} itc_tile;

typedef itc_vector itc_sums[ITC_TILE_ROWS][4];

/* Loops over a tile. The bounds are constant even before inlining, so that every compiler unrolls them. */
#define ITC_FOR_ROWS(tile) ITC_UNROLLED for (int32_t m = 0; m < ITC_TILE_ROWS; ++m) if (m < (tile).rows)
#define ITC_FOR_VECTORS(tile) ITC_UNROLLED for (int32_t n = 0; n < ITC_TILE_VECTORS; ++n) if (n < (tile).vectors)

/* The interpreter never packs weights into nibbles, which spares its loops a branch. */
ITC_VECTOR_INLINE int32_t itc_weight_bits(const itc_product* p) {
#ifdef ITC_VARIABLE_PARAMS
  return ITC_DEPTH == 2 && p->w_bits == 16 ? 16 : 8;
#else
  return p->w_bits;
#endif
}

ITC_VECTOR_INLINE void itc_locate_rows(const itc_product* p, itc_tile tile, const char* x, int32_t first,
                                       const char* rows[ITC_TILE_ROWS]) {
  const int32_t gap = p->row_step - p->width * p->pixel_step;
  const int32_t stays_in_row = gap == 0 || (p->x_planes == 1 && p->width % tile.rows == 0 && tile.rows != 4);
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

ITC_VECTOR_INLINE void itc_accumulate(const itc_product* p, itc_tile tile, itc_block* block, int32_t first,
                                      itc_sums sums) {
  const int32_t w_step = ITC_LANES * ITC_DEPTH * itc_weight_bits(p) / 8;
  const char* w = block->w;
  const char* rows[ITC_TILE_ROWS];
  uintptr_t prefetch = block->prefetch;
  itc_locate_rows(p, tile, block->x, first, rows);
  for (int32_t i = 0; i < p->tap_rows; ++i) {
    for (int32_t j = 0; j < p->tap_columns; ++j) {
      const ptrdiff_t start = i * p->tap_row_step + j * p->tap_column_step,
                      end = start + 4 * (tile.depthwise ? 1 : p->run);
      for (ptrdiff_t at = start; at < end; at += 4, w += tile.vectors * w_step) {
        itc_vector weights[4] = {{0}};
        ITC_FOR_VECTORS(tile) weights[n] = itc_weights(w + n * w_step, itc_weight_bits(p));
        if (p->prefetch_step != 0)
          __builtin_prefetch((const void*)(prefetch += p->prefetch_step), 0, 2);  // NOLINT(performance-no-int-to-ptr)
        ITC_FOR_ROWS(tile) {
          const itc_vector shared = itc_broadcast(rows[m] + at);
          ITC_FOR_VECTORS(tile) {
            const itc_vector x = tile.depthwise ? itc_operand(rows[m] + at + n * ITC_VECTOR_BYTES) : shared;
            sums[m][n] = itc_dot(sums[m][n], x, weights[n], p->pairs_fit);
          }
        }
      }
    }
  }
  block->prefetch = prefetch;
}

/* From 8 bits to 8. One bit is kept below the point, and is rounded away after packing, on half as many vectors. */
ITC_VECTOR_INLINE void itc_finish_short(const itc_product* p, itc_tile tile, const itc_block* block, int32_t first,
                                        itc_sums sums) {
  int8_t* y = (int8_t*)block->y + (ptrdiff_t)first * p->channels;
  const int32_t total = tile.rows * tile.vectors, count = block->count;
  const int32_t is_dense = p->channels == tile.vectors * ITC_LANES && count == p->channels;
  ITC_FOR_VECTORS(tile) {
    const itc_vector multiplier = itc_vector_at(block->constants, 3 * n + 1);
    const itc_vector shift = itc_vector_at(block->constants, 3 * n + 2);
    ITC_FOR_ROWS(tile) sums[m][n] = itc_multiply_short(sums[m][n], multiplier) >> shift;
  }
  ITC_UNROLLED for (int32_t q = 0; q < 24; q += 4) {
    if (q >= total) continue;
    itc_vector four[4];
    ITC_UNROLLED for (int32_t k = 0; k < 4; ++k) {
      const int32_t index = itc_min(q + k, total - 1);
      four[k] = sums[index / tile.vectors][index % tile.vectors];
    }
    const itc_vector bytes = itc_clamp_bytes(itc_pack(four, 1, 2 * p->y.zero_point + 1), p->y.min, p->y.max);
    if (tile.vectors == 4) {
      itc_store_bytes(y + q / 4 * p->channels, bytes, count);
    } else if (is_dense && q + 4 <= total) {
      itc_store_whole(y + q * ITC_LANES, 4, bytes);
    } else {
      ITC_UNROLLED for (int32_t k = 0; k < 4; ++k) {
        const int32_t row = (q + k) / tile.vectors, lane = (q + k) % tile.vectors * ITC_LANES;
        if (q + k < total && lane < count) itc_store_quarter(y + row * p->channels + lane, bytes, k, count - lane);
      }
    }
  }
}

/* Any widths: joins the planes at 64 bits. `sums` has four vectors for each row. */
ITC_SHARED void itc_finish_wide(const itc_product* product, const itc_block* shared_block, int32_t first,
                                int32_t pixels, const itc_vector* sums) {
  /* Copies, which the stores cannot alias. */
  const itc_product own = *product, *p = &own;
  const itc_block own_block = *shared_block, *block = &own_block;
  for (int32_t v = 0; v * ITC_LANES < block->count; ++v) {
    const itc_vector multiplier = itc_vector_at(block->constants, 3 * v);
    const itc_wide addend = itc_wide_at(block->constants, 3 * v + 1);
    for (int32_t m = 0; m < pixels; ++m) {
      const itc_vector* parts = sums + 4 * m * p->x_planes + v * p->w_planes;
      itc_wide sum = itc_add_product(addend, parts[0], multiplier, 0);
      if (p->x_planes == 2) sum = itc_add_product(sum, parts[4], multiplier, 8);
      for (int32_t k = 1; k < p->w_planes; ++k) {
        sum = itc_add_product(sum, parts[k], multiplier, 8);
        if (p->x_planes == 2) sum = itc_add_product(sum, parts[4 + k], multiplier, 16);
      }
      if (block->row_addends) {
        sum.first += (uint64_t)block->row_addends[first + m];
        sum.second += (uint64_t)block->row_addends[first + m];
      }
      itc_store_clamped(block->y, &p->y, (first + m) * p->channels + v * ITC_LANES,
                        itc_narrow(sum, p->shift) + p->y.zero_point, block->count - v * ITC_LANES);
    }
  }
}

ITC_VECTOR_INLINE void itc_run_tile(const itc_product* p, itc_tile tile, itc_block* block, int32_t first) {
  itc_sums sums;
  ITC_UNROLLED for (int32_t n = 0; n < 4; ++n) {
    const itc_vector start = p->is_short && n < tile.vectors ? itc_vector_at(block->constants, 3 * n) : itc_splat(0);
    ITC_UNROLLED for (int32_t m = 0; m < ITC_TILE_ROWS; ++m) sums[m][n] = start;
  }
  itc_accumulate(p, tile, block, first, sums);
  if (itc_weight_bits(p) == 4) {
    ITC_FOR_ROWS(tile) { ITC_FOR_VECTORS(tile) sums[m][n] >>= 4; }
  }
  if (p->is_short) {
    itc_finish_short(p, tile, block, first, sums);
    return;
  }
  itc_vector stored[ITC_TILE_ROWS * 4];
  ITC_FOR_ROWS(tile) { ITC_FOR_VECTORS(tile) stored[4 * m + n] = sums[m][n]; }
  itc_finish_wide(p, block, first, tile.rows / p->x_planes, stored);
}

/* Covers the pixels with large tiles, then with smaller ones. A last tile moves back over pixels that are done. */
ITC_VECTOR_INLINE void itc_run_tiles(const itc_product* p, int32_t vectors, int32_t depthwise, itc_block* block) {
  const itc_tile large = {vectors == ITC_TILE_VECTORS ? 6 : 8, vectors, depthwise};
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
