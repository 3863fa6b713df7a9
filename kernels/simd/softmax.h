#ifndef ITC_SIMD_SOFTMAX_H
#define ITC_SIMD_SOFTMAX_H

/* Softmax of each row, with a mask whose rows are contiguous. The scratch holds one row at 32 bits. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

/* Below every element, it stands for those that take no part. */
#define ITC_ABSENT (-65536)

/* Copies the row to the scratch, and returns its largest element. */
ITC_VECTOR_INLINE int32_t itc_load_softmax_row(const itc_simd_softmax_params* p, const void* x, const void* mask,
                                               void* scratch) {
  itc_vector largest = itc_splat(ITC_ABSENT);
  ITC_FOR_LANES(p->walk.columns, {
    const itc_vector present =
        mask ? (itc_vector)(itc_load_lanes(mask, p->mask.size, i, count) != 0) : itc_first_lanes(count);
    const itc_vector v = (itc_load_lanes(x, p->x_size, i, count) & present) | (~present & ITC_ABSENT);
    largest = itc_max_lanes(largest, v);
    itc_put_vector(scratch, i / ITC_LANES, v);
  });
  int32_t result = ITC_ABSENT;
  for (int32_t i = 0; i < ITC_LANES; ++i) result = itc_max(result, largest[i]);
  return result;
}

/* Replaces the scratch by its exponentials, and returns their sum. */
ITC_VECTOR_INLINE int32_t itc_exponentiate(const itc_simd_softmax_params* p, const int32_t* low, const int32_t* high,
                                           int32_t largest, void* scratch) {
  itc_vector sums = itc_splat(0);
  for (int32_t i = 0; i * ITC_LANES < p->walk.columns; ++i) {
    const itc_vector v = itc_vector_at(scratch, i), distance = largest - v;
    itc_vector e = itc_lookup(low, distance & 255);
    if (p->x_size == 2) e = itc_scale(e, itc_lookup(high, distance >> 8 & 255), p->exp_bits);
    e &= (itc_vector)(v != ITC_ABSENT);
    sums += e;
    itc_put_vector(scratch, i, e);
  }
  return itc_sum_of_lanes(sums);
}

ITC_VECTOR_INLINE void itc_simd_softmax(const itc_simd_softmax_params* params, const int32_t* axes, const void* x,
                                        const int32_t* low, const int32_t* high, const void* mask, void* y,
                                        void* scratch) {
  const itc_simd_softmax_params p = *params;
  for (int32_t plane = 0; plane < p.walk.planes; ++plane) {
    const int32_t m0 = itc_plane_start(&p.walk, axes, 0, &p.mask, plane);
    for (int32_t row = 0; row < p.walk.rows; ++row) {
      const int32_t start = (plane * p.walk.rows + row) * p.walk.columns;
      const void* row_mask = p.mask.size != 0 ? itc_at(mask, p.mask.size, m0 + row * p.mask.row_stride) : NULL;
      const int32_t largest = itc_load_softmax_row(&p, itc_at(x, p.x_size, start), row_mask, scratch);
      const int32_t sum = itc_exponentiate(&p, low, high, largest, scratch);
      const itc_vector multiplier = itc_splat(sum ? (int32_t)(p.numerator / sum) : 0);
      ITC_FOR_LANES(p.walk.columns, {
        const itc_vector scaled = itc_scale(itc_vector_at(scratch, i / ITC_LANES), multiplier, p.shift);
        itc_store_clamped(y, &p.y, start + i, scaled + p.y.zero_point, count);
      });
    }
  }
}

#endif
