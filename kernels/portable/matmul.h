#ifndef ITC_MATMUL_H
#define ITC_MATMUL_H

/* Batched product of two strided matrices. The walk's rows and columns are those of the result. */

#include "kernels/portable/dot.h"
#include "kernels/portable/walk.h"

typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t depth, multiplier, shift;
  itc_output y;
} itc_matmul_params;

/* The scratch holds a 64-bit sum for each row of a, then one column of b at 16 bits. */
ITC_KERNEL void itc_matmul(const itc_matmul_params* p, const int32_t* axes, const void* a, const void* b, void* y,
                           void* scratch) {
  const int32_t rows = p->walk.rows, columns = p->walk.columns, depth = p->depth;
  itc_i64* row_sums = (itc_i64*)scratch;
  itc_i16* vector = (itc_i16*)(row_sums + rows);
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const int32_t a0 = itc_plane_start(&p->walk, axes, 0, &p->a, plane);
    const int32_t b0 = itc_plane_start(&p->walk, axes, 1, &p->b, plane);
    for (int32_t i = 0; i < rows; ++i) {
      int64_t sum = 0;
      for (int32_t k = 0; k < depth; ++k) sum += itc_load_view(a, &p->a, a0, i, k) - p->a.zero_point;
      row_sums[i] = sum;
    }
    for (int32_t j = 0; j < columns; ++j) {
      int64_t column_sum = 0;
      for (int32_t k = 0; k < depth; ++k) column_sum += vector[k] = (int16_t)itc_load_view(b, &p->b, b0, k, j);
      for (int32_t i = 0; i < rows; i += 4) {
        const int32_t count = itc_min(4, rows - i);
        int64_t sums[4] = {0};
        if (p->a.column_stride == 1) {
          itc_dot4(vector, p->b.size, itc_at(a, p->a.size, a0 + i * p->a.row_stride), p->a.size, p->a.row_stride, count,
                   depth, sums);
        } else {
          for (int32_t r = 0; r < count; ++r) {
            for (int32_t k = 0; k < depth; ++k) sums[r] += (int32_t)(vector[k] * itc_load_view(a, &p->a, a0, i + r, k));
          }
        }
        for (int32_t r = 0; r < count; ++r) {
          const int64_t sum = sums[r] - p->a.zero_point * column_sum - p->b.zero_point * row_sums[i + r];
          itc_store(y, p->y.size, (plane * rows + i + r) * columns + j,
                    itc_requantize(sum, p->multiplier, p->shift, &p->y));
        }
      }
    }
  }
}

#endif
