#ifndef ITC_SIMD_BINARY_H
#define ITC_SIMD_BINARY_H

/* Add and Multiply, of views whose rows are contiguous or one repeated element. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

ITC_VECTOR_INLINE itc_vector itc_load_run(const void* row, const itc_view* view, int32_t index, int32_t count) {
  if (view->column_stride == 0) return itc_splat(itc_load(row, view->size, 0));
  return itc_load_lanes(row, view->size, index, count);
}

ITC_VECTOR_INLINE void itc_add_bytes(const itc_simd_binary_params* p, const void* a, const void* b, int8_t* y,
                                     int32_t index, int32_t count) {
  itc_vector sums[4] = {{0}};
  ITC_UNROLLED for (int32_t k = 0; k < 4; ++k) {
    const int32_t lane = k * ITC_LANES;
    if (lane >= count) continue;
    sums[k] = (itc_load_lanes(a, 1, index + lane, count - lane) * p->multiplier_a +
               itc_load_lanes(b, 1, index + lane, count - lane) * p->multiplier_b + (int32_t)p->offset) >>
              p->shift;
  }
  itc_store_bytes(y + index, itc_clamp_bytes(itc_pack(sums, 0, 0), p->y.min, p->y.max), count);
}

ITC_VECTOR_INLINE itc_vector itc_combine(const itc_simd_binary_params* p, itc_vector a, itc_vector b) {
  const itc_vector multiplier = itc_splat(p->multiplier_a);
  if (!p->multiplies) {
    const itc_wide sum = itc_add_product(itc_splat_wide((uint64_t)p->offset), a, multiplier, 0);
    return itc_narrow(itc_add_product(sum, b, itc_splat(p->multiplier_b), 0), p->shift);
  }
  a -= p->a.zero_point;
  b -= p->b.zero_point;
  if (p->a.size == 1 || p->b.size == 1) return itc_scale(a * b, multiplier, p->shift) + p->y.zero_point;
  /* Two 17-bit factors would leave 32 bits. */
  const itc_wide low = itc_add_product(itc_rounding(p->shift), a * (b & 255), multiplier, 0);
  return itc_narrow(itc_add_product(low, a * (b >> 8), multiplier, 8), p->shift) + p->y.zero_point;
}

ITC_VECTOR_INLINE void itc_simd_binary(const itc_simd_binary_params* params, const int32_t* axes, const void* a,
                                       const void* b, void* y) {
  const itc_simd_binary_params p = *params;
  for (int32_t plane = 0; plane < p.walk.planes; ++plane) {
    const int32_t a0 = itc_plane_start(&p.walk, axes, 0, &p.a, plane);
    const int32_t b0 = itc_plane_start(&p.walk, axes, 1, &p.b, plane);
    for (int32_t row = 0; row < p.walk.rows; ++row, y = itc_at_mutable(y, p.y.size, p.walk.columns)) {
      const void *u = itc_at(a, p.a.size, a0 + row * p.a.row_stride),
                 *v = itc_at(b, p.b.size, b0 + row * p.b.row_stride);
      if (p.is_short) {
        ITC_FOR_STEPS(p.walk.columns, ITC_VECTOR_BYTES, itc_add_bytes(&p, u, v, (int8_t*)y, i, count));
        continue;
      }
      ITC_FOR_LANES(p.walk.columns, {
        const itc_vector result = itc_combine(&p, itc_load_run(u, &p.a, i, count), itc_load_run(v, &p.b, i, count));
        itc_store_clamped(y, &p.y, i, result, count);
      });
    }
  }
}

#endif
