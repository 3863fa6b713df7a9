#ifndef ITC_HELIUM_MATMUL_H
#define ITC_HELIUM_MATMUL_H

/* Batched matrix product on the tiles of a convolution. A band of b's columns becomes their 16-bit weights, and the
 * rows of a are read where they lie if they are contiguous. The last band may overlap the one before. */

#include "kernels/cortex_m55/helium.h"
#include "kernels/portable/walk.h"
#include "kernels/simd/lanes.h"
#include "kernels/strip.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t depth, multiplier, y_size, width, block_bytes;
  /* If not 0, this many rows of a are copied at a time, to 16 bits. */
  int32_t staged_rows;
} itc_helium_matmul_params;

/* Up to 8 elements that are `stride` apart, less `zero`. The other lanes are 0. */
ITC_VECTOR_INLINE int16x8_t itc_load_line(const void* from, int32_t size, int32_t stride, int32_t zero, int32_t count) {
  const uint16x8_t places = vmulq_n_u16(vidupq_n_u16(0, 1), (uint16_t)stride);
  const mve_pred16_t lanes = vctp16q((uint32_t)count);
  int16x8_t v;
  if (count < 8) {
    v = size == 1 ? vldrbq_gather_offset_z_s16((const int8_t*)from, places, lanes)
                  : vldrhq_gather_shifted_offset_z_s16((const int16_t*)from, places, lanes);
    return vsubq_m_n_s16(v, v, (int16_t)zero, lanes);
  }
  if (stride == 1) {
    v = size == 1 ? vldrbq_s16((const int8_t*)from) : vldrhq_s16((const int16_t*)from);
  } else {
    v = size == 1 ? vldrbq_gather_offset_s16((const int8_t*)from, places)
                  : vldrhq_gather_shifted_offset_s16((const int16_t*)from, places);
  }
  return vsubq_n_s16(v, (int16_t)zero);
}

/* As Tile::pack in export/c/targets/cortex_m55 does it for a layer. */
ITC_VECTOR_INLINE void itc_lay_out_block(const itc_helium_matmul_params* p, const void* b, char* block) {
  itc_i32* constants = (itc_i32*)(block + p->block_bytes) - 8;
  for (int32_t c = 0; c < itc_min(p->width, 4); ++c, b = itc_at(b, p->b.size, p->b.column_stride)) {
    int32_t total = 0;
    ITC_FOR_STEPS(p->depth, 8, {
      const int16x8_t v =
          itc_load_line(itc_at(b, p->b.size, i * p->b.row_stride), p->b.size, p->b.row_stride, p->b.zero_point, count);
      const int32_t bytes = (count + 1) / 2 * 4;
      itc_store_bytes(block + 8 * i + c * bytes, (itc_vector)v, bytes);
      total = vaddvaq_s16(total, v);
    });
    constants[c] = -p->a.zero_point * total;
    constants[4 + c] = p->multiplier;
  }
}

ITC_VECTOR_INLINE void itc_stage_rows(const itc_helium_matmul_params* p, const void* a, int32_t rows, itc_i16* to) {
  for (; rows > 0; --rows, to += p->depth, a = itc_at(a, p->a.size, p->a.row_stride)) {
    ITC_FOR_STEPS(p->depth, 8, {
      const void* from = itc_at(a, p->a.size, i * p->a.column_stride);
      itc_store_bytes(to + i, (itc_vector)itc_load_line(from, p->a.size, p->a.column_stride, 0, count), 2 * count);
    });
  }
}

ITC_VECTOR_INLINE void itc_helium_matmul(const itc_helium_matmul_params* p, const int32_t* axes, const void* a,
                                         const void* b, void* y, char* weights, itc_tiles* tiles, itc_tiles* singles) {
  const int32_t rows = p->walk.rows, columns = p->walk.columns, blocks = (p->width + 3) / 4;
  const int32_t step = p->staged_rows ? p->staged_rows : rows;
  const int32_t x_row_bytes = p->staged_rows ? 2 * p->depth : p->a.size * p->a.row_stride;
  itc_i16* staged = (itc_i16*)(weights + blocks * p->block_bytes);
  ITC_FENCE();
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const void* left = itc_at(a, p->a.size, itc_plane_start(&p->walk, axes, 0, &p->a, plane));
    const void* right = itc_at(b, p->b.size, itc_plane_start(&p->walk, axes, 1, &p->b, plane));
    for (int32_t next = 0; next < columns; next += p->width) {
      const int32_t band = itc_min(next, columns - p->width);
      for (int32_t block = 0; block < blocks; ++block) {
        const int32_t first = band + itc_max(itc_min(4 * block, p->width - 4), 0);
        itc_lay_out_block(p, itc_at(right, p->b.size, first * p->b.column_stride), weights + block * p->block_bytes);
      }
      for (int32_t top = 0; top < rows; top += step) {
        const int32_t count = itc_min(step, rows - top);
        const void* x = itc_at(left, p->a.size, top * p->a.row_stride);
        char* out = (char*)itc_at_mutable(y, p->y_size, (plane * rows + top) * columns + band);
        if (p->staged_rows) itc_stage_rows(p, x, count, staged), x = staged;
        if (count > 1) tiles(x, weights, out, count / 2);
        if (singles && count % 2 != 0)
          singles(itc_at(x, x_row_bytes, count - 1), weights, out + (count - 1) * columns * p->y_size, 1);
      }
    }
  }
}

#endif
