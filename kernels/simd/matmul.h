#ifndef ITC_SIMD_MATMUL_H
#define ITC_SIMD_MATMUL_H

/* Batched matrix product.
 *
 * With A and B the staged values, a - za = A + ea and b - zb = B + eb, so the sum is
 * sum(A * B) + ea * sum(B) + eb * sum(a - za): an addend for each column and one for each row. */

#include "kernels/simd/product.h"
#include "kernels/simd/stage.h"

/* A row of a or a column of b, as adjacent elements. */
ITC_VECTOR_INLINE const void* itc_adjacent(const itc_simd_matmul_params* p, const void* from, int32_t size,
                                           int32_t stride, char* scratch) {
  if (stride == 1) return from;
  for (int32_t k = 0; k < p->depth; ++k)
    itc_store(scratch + p->gathered_start, size, k, itc_load(from, size, k * stride));
  return scratch + p->gathered_start;
}

ITC_VECTOR_INLINE void itc_stage_left(const itc_simd_matmul_params* p, const void* a, char* staged, itc_i64* addends) {
  const int64_t eb = (p->b.size == 2 ? 128 : 0) - p->b.zero_point;
  for (int32_t i = 0; i < p->walk.rows; ++i) {
    const void* const row[4] = {
        itc_adjacent(p, itc_at(a, p->a.size, i * p->a.row_stride), p->a.size, p->a.column_stride, staged)};
    for (int32_t plane = 0; plane < p->a.size; ++plane) {
      itc_stage(staged + plane * p->product.plane_step + i * p->product.pixel_step, row, 0, p->a.size, plane, p->depth,
                ITC_ACTIVATION_OFFSET);
    }
    const int64_t sum = eb == 0 ? 0 : itc_sum_of_row(row[0], p->a.size, p->depth);
    addends[i] = (int64_t)((uint64_t)(eb * (sum - (int64_t)p->a.zero_point * p->depth)) * (uint64_t)p->multiplier);
  }
}

/* Packs one plane of `count` columns that lie side by side. */
ITC_VECTOR_INLINE void itc_pack_rows(const itc_simd_matmul_params* p, const void* b, int32_t count, int32_t plane,
                                     char* w) {
  for (int32_t k = 0; k < p->product.run; ++k) {
    const void* rows[4];
    itc_vector lanes[4];
    ITC_UNROLLED for (int32_t d = 0; d < 4; ++d) {
      rows[d] = itc_at(b, p->b.size, itc_min(k * ITC_DEPTH + d, p->depth - 1) * p->b.row_stride);
    }
    itc_interleave_rows(rows, ITC_DEPTH, p->b.size, plane, 0, count, 0, lanes);
    ITC_UNROLLED for (int32_t v = 0; v < 4; ++v) {
      if (v * p->b.size < p->product.vectors)
        itc_put_vector(w, k * p->product.vectors + v * p->b.size + plane, lanes[v]);
    }
  }
}

/* Packs one plane of `count` columns, one at a time. */
ITC_VECTOR_INLINE void itc_pack_columns(const itc_simd_matmul_params* p, const void* b, int32_t count, int32_t plane,
                                        char* w, char* scratch) {
  char* staged = scratch + p->column_start;
  const int32_t run = p->product.run, step = p->product.vectors * ITC_LANES;
  for (int32_t j = 0; j < count; ++j) {
    const void* const column[4] = {
        itc_adjacent(p, itc_at(b, p->b.size, j * p->b.column_stride), p->b.size, p->b.row_stride, scratch)};
    itc_i32* lane = (itc_i32*)w + (j / ITC_LANES * p->b.size + plane) * ITC_LANES + j % ITC_LANES;
    itc_stage(staged, column, 0, p->b.size, plane, p->depth, 0);
    for (int32_t k = 0; k < run; ++k) lane[k * step] = ((const itc_i32*)staged)[k];
  }
}

/* Clears what lies past the depth in a vector of each step, and returns the sums of its lanes. */
ITC_VECTOR_INLINE itc_vector itc_close_vector(const itc_simd_matmul_params* p, char* w, int32_t vector) {
  const int32_t vectors = p->product.vectors, last = (p->product.run - 1) * vectors + vector;
  const int32_t one = ITC_DEPTH == 4 ? 0x01010101 : 0x00010001, used_bits = p->depth % ITC_DEPTH * (32 / ITC_DEPTH);
  if (used_bits != 0) itc_put_vector(w, last, itc_vector_at(w, last) & ((1 << used_bits) - 1));
  itc_vector sums = itc_splat(0);
  for (int32_t at = vector; at <= last; at += vectors) {
    sums = itc_dot(sums, itc_broadcast(&one), itc_operand(w + at * ITC_VECTOR_BYTES), 1);
  }
  return sums;
}

ITC_VECTOR_INLINE void itc_pack_right(const itc_simd_matmul_params* p, const void* b, int32_t count, char* scratch) {
  const int64_t ea = (p->a.size == 2 ? 128 - 257 * ITC_ACTIVATION_OFFSET : -ITC_ACTIVATION_OFFSET) - p->a.zero_point;
  const uint64_t factor = (uint64_t)(ea * p->multiplier), half = ((uint64_t)1 << p->product.shift) >> 1;
  char *w = scratch + p->block_start, *constants = scratch + p->constants_start;
  for (int32_t plane = 0; plane < p->b.size; ++plane) {
    if (p->b.column_stride == 1) {
      itc_pack_rows(p, b, count, plane, w);
    } else {
      itc_pack_columns(p, b, count, plane, w, scratch);
    }
  }
  for (int32_t v = 0; v * ITC_LANES < count; ++v) {
    itc_vector sums = itc_close_vector(p, w, v * p->b.size);
    if (p->b.size == 2) sums += itc_close_vector(p, w, 2 * v + 1) * 256;
    itc_i64* addends = (itc_i64*)(constants + (3 * v + 1) * ITC_VECTOR_BYTES);
    itc_put_vector(constants, 3 * v, itc_splat(p->multiplier));
    for (int32_t i = 0; i < ITC_LANES; ++i) addends[ITC_WIDE_SLOT(i)] = (int64_t)((uint64_t)sums[i] * factor + half);
  }
}

ITC_VECTOR_INLINE void itc_simd_matmul(const itc_simd_matmul_params* p, const int32_t* axes, const void* a,
                                       const void* b, void* y, void* scratch) {
  const int32_t columns = p->walk.columns, lanes = p->product.vectors / p->b.size * ITC_LANES;
  char* staged = (char*)scratch;
  itc_i64* addends = (itc_i64*)(staged + p->addends_start);
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const int32_t b0 = itc_plane_start(&p->walk, axes, 1, &p->b, plane);
    itc_stage_left(p, itc_at(a, p->a.size, itc_plane_start(&p->walk, axes, 0, &p->a, plane)), staged, addends);
    for (int32_t j = 0; j < columns; j += lanes) {
      const int32_t count = columns % lanes == 0 ? lanes : itc_min(lanes, columns - j);
      void* to = itc_at_mutable(y, p->product.y.size, plane * p->walk.rows * columns + j);
      const itc_block block = {staged, staged + p->block_start, staged + p->constants_start, addends, to, count, 0};
      itc_pack_right(p, itc_at(b, p->b.size, b0 + j * p->b.column_stride), count, staged);
      itc_run_block(&p->product, block);
    }
  }
}

#endif
