#ifndef ITC_SIMD_FINISH_H
#define ITC_SIMD_FINISH_H

/* Requantizes and stores a tile's sums. The three ways, cheapest first, give the same bits: see itc_product. */

#include "kernels/simd/tile.h"

/* A short finish keeps one bit below the point, and rounds it away after packing, on half as many vectors. */
ITC_VECTOR_INLINE void itc_store_tile_bytes(const itc_product* p, itc_tile tile, int8_t* y, int32_t count,
                                            itc_sums sums) {
  const int32_t total = tile.rows * tile.vectors;
  const int32_t is_dense = p->channels == tile.vectors * ITC_LANES && count == p->channels;
  ITC_UNROLLED for (int32_t q = 0; q < 24; q += 4) {
    if (q >= total) continue;
    itc_vector four[4];
    ITC_UNROLLED for (int32_t k = 0; k < 4; ++k) {
      const int32_t index = itc_min(q + k, total - 1);
      four[k] = sums[index / tile.vectors][index % tile.vectors];
    }
    const itc_vector bytes =
        itc_clamp_bytes(itc_pack(four, p->finish == ITC_FINISH_SHORT, 2 * p->y.zero_point + 1), p->y.min, p->y.max);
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

ITC_VECTOR_INLINE void itc_store_tile_halves(const itc_product* p, itc_tile tile, itc_i16* y, int32_t count,
                                             itc_sums sums) {
  ITC_FOR_VECTORS(tile) {
    const int32_t next = itc_min(n + 1, tile.vectors - 1),
                  lanes = itc_min(count, (next + 1) * ITC_LANES) - n * ITC_LANES;
    if (n % 2 == 1 || lanes <= 0) continue;
    ITC_FOR_ROWS(tile) {
      const itc_vector halves = itc_pack_halves(sums[m][n], sums[m][next], p->y.min, p->y.max);
      itc_store_bytes(y + m * p->channels + n * ITC_LANES, halves, 2 * lanes);
    }
  }
}

/* Each row holds a pixel's whole sums, bias included. */
ITC_VECTOR_INLINE void itc_finish_lanes(const itc_product* p, itc_tile tile, const itc_block* block, int32_t first,
                                        itc_sums sums) {
  void* y = itc_at_mutable(block->y, p->y.size, first * p->channels);
  if (p->finish == ITC_FINISH_SHORT) {
    ITC_FOR_VECTORS(tile) {
      const itc_vector multiplier = itc_vector_at(block->constants, 3 * n + 1);
      const itc_vector shift = itc_vector_at(block->constants, 3 * n + 2);
      ITC_FOR_ROWS(tile) sums[m][n] = itc_multiply_short(sums[m][n], multiplier) >> shift;
    }
  } else {
    const int32_t raise = itc_max(33 - p->shift, 0), lower = p->shift + raise - 32;
    const itc_vector addend = itc_splat((2 * p->y.zero_point + 1) * (1 << (lower - 1)));
    ITC_FOR_VECTORS(tile) {
      const itc_vector multiplier = itc_vector_at(block->constants, 3 * n + 1);
      ITC_FOR_ROWS(tile)
      sums[m][n] = (itc_multiply_high(itc_shift_left(sums[m][n], raise), multiplier) + addend) >> lower;
    }
  }
  if (p->y.size == 1) {
    itc_store_tile_bytes(p, tile, (int8_t*)y, block->count, sums);
  } else {
    itc_store_tile_halves(p, tile, (itc_i16*)y, block->count, sums);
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

ITC_VECTOR_INLINE void itc_finish(const itc_product* p, itc_tile tile, const itc_block* block, int32_t first,
                                  itc_sums sums) {
  if (p->finish == ITC_FINISH_WIDE) {
    itc_vector stored[ITC_TILE_ROWS * 4];
    ITC_FOR_ROWS(tile) { ITC_FOR_VECTORS(tile) stored[4 * m + n] = sums[m][n]; }
    itc_finish_wide(p, block, first, tile.rows / p->x_planes, stored);
  } else if (p->x_planes == 1) {
    itc_finish_lanes(p, tile, block, first, sums);
  } else {
    const itc_tile joined = {tile.rows / 2, tile.vectors, tile.depthwise};
    ITC_FOR_ROWS(joined) {
      const int32_t low = 2 * m % ITC_TILE_ROWS;
      ITC_FOR_VECTORS(tile) sums[m][n] = itc_wrapping_add(sums[low][n], itc_shift_left(sums[low + 1][n], 8));
    }
    itc_finish_lanes(p, joined, block, first, sums);
  }
}

#endif
