#ifndef ITC_SIMD_WINOGRAD_H
#define ITC_SIMD_WINOGRAD_H

/* 3x3 convolution as Winograd's F(4x4, 3x3), for a vector layer that multiplies at 16 bits: a patch of 4x4 outputs
 * takes 36 products in place of 144. Transformed bytes fit 16 bits, and so do the weights, which are scaled to
 * integers. The sums then come out times 576 = 64 * 9, modulo 2^32. Nine has an inverse there, so a sum of up to 26
 * bits is recovered exactly. */

#include "kernels/simd/conv.h"

#define ITC_INVERSE_OF_NINE 0x38E38E39u

typedef uint16_t itc_halves __attribute__((vector_size(ITC_VECTOR_BYTES)));

ITC_VECTOR_INLINE void itc_transform_six(itc_halves d[6]) {
  const itc_halves even = d[4] - (d[2] << 2), odd = d[3] - (d[1] << 2), step = d[4] - d[2], twice = (d[3] - d[1]) << 1;
  d[0] = ((d[0] - d[2]) << 2) + step;
  d[5] = d[5] - d[3] - (twice + twice);
  d[1] = even + odd;
  d[2] = even - odd;
  d[3] = step + twice;
  d[4] = step - twice;
}

/* The last point's weights are stored at a quarter of their size. */
ITC_VECTOR_INLINE void itc_reduce_six(itc_unsigned_vector m[6]) {
  const itc_unsigned_vector sum = m[1] + m[2], gap = m[1] - m[2], far_sum = m[3] + m[4], far_gap = (m[3] - m[4]) << 1;
  m[0] += sum + far_sum;
  m[1] = gap + far_gap;
  m[2] = sum + (far_sum << 2);
  m[3] = gap + ((far_gap + m[5]) << 2);
}

/* Where in its band a patch starts. The last of a row or a column moves back over outputs that are done. */
ITC_VECTOR_INLINE int32_t itc_patch_start(const itc_simd_conv_params* p, int32_t patch, int32_t row_step,
                                          int32_t column_step) {
  const uint32_t across = (uint32_t)(p->product.width + 3) / 4;
  return itc_min(4 * (int32_t)((uint32_t)patch / across), p->band_rows - 4) * row_step +
         itc_min(4 * (int32_t)((uint32_t)patch % across), p->product.width - 4) * column_step;
}

/* One vector of channels of 6x6 staged pixels, to the 36 points. */
ITC_VECTOR_INLINE void itc_transform_patch(const itc_simd_conv_params* p, const char* from, char* to) {
  itc_halves rows[6][6], d[6];
  for (int32_t i = 0; i < 6; ++i, from += p->line_step) {
    ITC_UNROLLED for (int32_t j = 0; j < 6; ++j) d[j] = (itc_halves)itc_operand(from + j * p->product.pixel_step);
    itc_transform_six(d);
    ITC_UNROLLED for (int32_t j = 0; j < 6; ++j) rows[j][i] = d[j];
  }
  for (int32_t j = 0; j < 6; ++j) {
    ITC_UNROLLED for (int32_t i = 0; i < 6; ++i) d[i] = rows[j][i];
    itc_transform_six(d);
    ITC_UNROLLED for (int32_t i = 0; i < 6; ++i) itc_put_vector(to + (6 * i + j) * p->point_step, 0, (itc_vector)d[i]);
  }
}

/* The sums of some patches for a block of outputs, as [patch][point][2]. */
ITC_VECTOR_INLINE void itc_multiply_points(const itc_simd_conv_params* p, int32_t patches, const char* x,
                                           itc_block* block, char* to) {
  const itc_tile tile = {patches, 2, 0};
  const char* const w = block->w;
  for (int32_t point = 0; point < 36; ++point, x += p->point_step) {
    const char* rows[ITC_TILE_ROWS];
    itc_sums sums;
    ITC_FOR_ROWS(tile) {
      rows[m] = x + m * 36 * p->point_step;
      ITC_FOR_VECTORS(tile) sums[m][n] = itc_splat(0);
    }
    for (ptrdiff_t at = 0; at < 4 * p->product.run; at += 4) itc_take_step(&p->product, tile, rows, at, block, sums);
    ITC_FOR_ROWS(tile) { ITC_FOR_VECTORS(tile) itc_put_vector(to, 2 * (36 * m + point) + n, sums[m][n]); }
  }
  block->w = w;
}

ITC_VECTOR_INLINE void itc_finish_patch(const itc_product* p, const itc_block* block, const char* points,
                                        int32_t first) {
  const itc_tile tile = {4, 2, 0};
  itc_unsigned_vector rows[4][12], six[6];
  for (int32_t j = 0; j < 12; ++j) {
    ITC_UNROLLED for (int32_t i = 0; i < 6; ++i) six[i] = (itc_unsigned_vector)itc_vector_at(points, 12 * i + j);
    itc_reduce_six(six);
    ITC_UNROLLED for (int32_t i = 0; i < 4; ++i) rows[i][j] = six[i];
  }
  for (int32_t i = 0; i < 4; ++i) {
    itc_sums sums;
    ITC_FOR_VECTORS(tile) {
      const itc_vector bias = itc_vector_at(block->constants, 3 * n);
      ITC_UNROLLED for (int32_t j = 0; j < 6; ++j) six[j] = rows[i][2 * j + n];
      itc_reduce_six(six);
      ITC_FOR_ROWS(tile) sums[m][n] = itc_wrapping_add((itc_vector)(six[m % 4] * ITC_INVERSE_OF_NINE) >> 6, bias);
    }
    itc_finish_lanes(p, tile, block, first + i * p->width, sums);
  }
}

ITC_VECTOR_INLINE void itc_run_patches(const itc_simd_conv_params* p, const char* w, const char* constants, void* y,
                                       char* scratch) {
  const itc_product* product = &p->product;
  const int32_t patches = (p->band_rows + 3) / 4 * ((product->width + 3) / 4), lanes = 2 * ITC_LANES;
  char *const sums = scratch + product->plane_step, *const points = sums + p->patch_group * 72 * ITC_VECTOR_BYTES;
  for (int32_t patch = 0; patch < patches; ++patch) {
    const char* from = scratch + itc_patch_start(p, patch, p->line_step, product->pixel_step);
    for (int32_t at = 0; at < p->point_step; at += ITC_VECTOR_BYTES) {
      itc_transform_patch(p, from + at, points + 36 * patch * p->point_step + at);
    }
  }
  for (int32_t c = 0; c < p->group_outputs; c += lanes, w += p->block_bytes, constants += 12 * lanes) {
    itc_block block = {points,
                       w,
                       constants,
                       NULL,
                       itc_at_mutable(y, product->y.size, c),
                       p->group_outputs % lanes == 0 ? lanes : itc_min(lanes, p->group_outputs - c),
                       (uintptr_t)w + (uintptr_t)p->block_bytes};
    for (int32_t first = 0; first < patches; first += p->patch_group) {
      /* The last group reads past the patches, and drops those sums. */
      const char* x = points + 36 * first * p->point_step;
      p->patch_group == 6 ? itc_multiply_points(p, 6, x, &block, sums) : itc_multiply_points(p, 4, x, &block, sums);
      for (int32_t k = 0; k < itc_min(p->patch_group, patches - first); ++k) {
        itc_finish_patch(product, &block, sums + 72 * k * ITC_VECTOR_BYTES,
                         itc_patch_start(p, first + k, product->width, 1));
      }
    }
  }
}

/* The scratch holds the staged band, the sums of a group of patches, and the points of all. */
ITC_VECTOR_INLINE void itc_simd_winograd(const itc_simd_winograd_params* params, const void* x, const void* w,
                                         const void* constants, const void* pad, void* y, void* scratch) {
  const itc_simd_conv_params p = *params;
  for (int32_t index = 0; index < p.batch * itc_bands_of_image(&p); ++index) {
    const itc_band band = itc_band_at(&p, x, y, index);
    itc_stage_band(&p, band.x, pad, band.first_row, 0, (char*)scratch);
    itc_run_patches(&p, (const char*)w, (const char*)constants, band.y, (char*)scratch);
  }
}

#endif
