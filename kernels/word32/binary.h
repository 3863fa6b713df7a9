#ifndef ITC_WORD32_BINARY_H
#define ITC_WORD32_BINARY_H

/* Sums and products of two views of up to 16 bits. */

#include "kernels/portable/add.h"
#include "kernels/portable/multiply.h"
#include "kernels/word32/scale.h"

typedef itc_add_params itc_word32_add_params;
typedef itc_multiply_params itc_word32_multiply_params;

/* Where a row of a view starts, counting the rows of all planes. */
ITC_INLINE const void* itc_view_row(const void* data, const itc_walk* walk, const int32_t* axes, int32_t operand,
                                    const itc_view* view, int32_t row) {
  const int32_t plane = walk->planes > 1 ? row / walk->rows : 0;
  const int32_t start = itc_plane_start(walk, axes, operand, view, plane);
  return itc_at(data, view->size, start + (row - plane * walk->rows) * view->row_stride);
}

ITC_INLINE int64_t itc_magnitude(int64_t value) { return value < 0 ? -value : value; }

ITC_KERNEL void itc_word32_add(const itc_add_params* p, const int32_t* axes, const void* a, const void* b, void* y) {
  const int64_t reach = (itc_magnitude(p->multiplier_a) << (8 * p->a.size - 1)) +
                        (itc_magnitude(p->multiplier_b) << (8 * p->b.size - 1)) + itc_magnitude(p->offset);
  const int fits_word = reach <= INT32_MAX && p->shift < 32;
  for (int32_t row = 0; row < p->walk.planes * p->walk.rows; ++row) {
    const void *us = itc_view_row(a, &p->walk, axes, 0, &p->a, row),
               *vs = itc_view_row(b, &p->walk, axes, 1, &p->b, row);
    void* out = itc_at_mutable(y, p->y.size, row * p->walk.columns);
    for (int32_t j = 0; j < p->walk.columns; ++j) {
      const int32_t u = itc_load(us, p->a.size, j * p->a.column_stride);
      const int32_t v = itc_load(vs, p->b.size, j * p->b.column_stride);
      itc_store(out, p->y.size, j,
                fits_word
                    ? itc_limit((u * p->multiplier_a + v * p->multiplier_b + (int32_t)p->offset) >> p->shift, &p->y)
                    : itc_shift_and_limit(
                          p->offset + itc_full_product(u, p->multiplier_a) + itc_full_product(v, p->multiplier_b),
                          p->shift, &p->y));
    }
  }
}

/* One of the operands has 8 bits, so that a product fits a word. */
ITC_KERNEL void itc_word32_multiply(const itc_multiply_params* p, const int32_t* axes, const void* a, const void* b,
                                    void* y) {
  for (int32_t row = 0; row < p->walk.planes * p->walk.rows; ++row) {
    const void *us = itc_view_row(a, &p->walk, axes, 0, &p->a, row),
               *vs = itc_view_row(b, &p->walk, axes, 1, &p->b, row);
    for (int32_t j = 0; j < p->walk.columns; ++j) {
      const int32_t product = (itc_load(us, p->a.size, j * p->a.column_stride) - p->a.zero_point) *
                              (itc_load(vs, p->b.size, j * p->b.column_stride) - p->b.zero_point);
      itc_store(y, p->y.size, row * p->walk.columns + j, itc_requantize_word(product, p->multiplier, p->shift, &p->y));
    }
  }
}

#endif
