#ifndef ITC_WALK_H
#define ITC_WALK_H

/* Loops over strided views. The last two axes are plain loops; the `rank` axes before them are counted as planes. */

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t rank, planes, rows, columns;
} itc_walk;

typedef struct {
  int32_t size, zero_point, offset, row_stride, column_stride;
} itc_view;

/* Where a plane of a view starts. `axes` holds the sizes of the leading axes, then their strides in each operand. */
ITC_INLINE int32_t itc_plane_start(const itc_walk* walk, const int32_t* axes, int32_t operand, const itc_view* view,
                                   int32_t plane) {
  int32_t start = view->offset;
  for (int32_t k = walk->rank - 1; k >= 0; --k) {
    start += (k == 0 ? plane : plane % axes[k]) * axes[(operand + 1) * walk->rank + k];
    if (k != 0) plane /= axes[k];
  }
  return start;
}

ITC_INLINE int32_t itc_load_view(const void* data, const itc_view* view, int32_t start, int32_t row, int32_t column) {
  return itc_load(data, view->size, start + row * view->row_stride + column * view->column_stride);
}

/* Runs the block with the elements `u` and `v` of the views `p.a` and `p.b`, and their `index` in the output. */
#define ITC_FOR_PAIRS(p, axes, a_data, b_data, ...)                                                             \
  for (int32_t plane = 0, index = 0; plane < (p).walk.planes; ++plane) {                                        \
    const int32_t a0 = itc_plane_start(&(p).walk, axes, 0, &(p).a, plane);                                      \
    const int32_t b0 = itc_plane_start(&(p).walk, axes, 1, &(p).b, plane);                                      \
    for (int32_t i = 0; i < (p).walk.rows; ++i) {                                                               \
      for (int32_t j = 0; j < (p).walk.columns; ++j, ++index) {                                                 \
        const int64_t u = itc_load_view(a_data, &(p).a, a0, i, j), v = itc_load_view(b_data, &(p).b, b0, i, j); \
        __VA_ARGS__                                                                                             \
      }                                                                                                         \
    }                                                                                                           \
  }

#endif
