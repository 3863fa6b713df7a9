#ifndef ITC_M4_MATMUL_H
#define ITC_M4_MATMUL_H

/* Batched matrix product, around the generated tiles of a convolution: the columns of b are laid out as its weights,
 * and the rows of a as its pixels. For sums of 32 bits, b is stored less its zero point. For `wide` ones it is stored
 * as it is, and the tiles make up for that with the total of each row of a. */

#include "kernels/portable/matmul.h"
#include "kernels/strip.h"

#define ITC_M4_STRIP_ROWS 8

/* Copies a line of `depth` elements, less `zero`, as pairs that are `spacing` words apart. Returns their sum. */
ITC_INLINE int32_t itc_m4_pack_line(itc_i32* to, int32_t spacing, const void* from, int32_t size, int32_t stride,
                                    int32_t depth, int32_t zero) {
  int32_t sum = 0;
  for (int32_t pair = 0; pair < depth / 2; ++pair) {
    const int32_t low = itc_load(from, size, 2 * pair * stride) - zero;
    const int32_t high = itc_load(from, size, (2 * pair + 1) * stride) - zero;
    ((itc_i16*)&to[pair * spacing])[0] = (int16_t)low;
    ((itc_i16*)&to[pair * spacing])[1] = (int16_t)high;
    sum += low + high;
  }
  if (depth % 2 == 0) return sum;
  const int32_t last = itc_load(from, size, (depth - 1) * stride) - zero;
  to[depth / 2 * spacing] = (uint16_t)last;
  return sum + last;
}

/* Lays out `width` columns of b as blocks of weights. */
ITC_INLINE void itc_m4_pack_band(const itc_matmul_params* p, const void* b, itc_i32* to, int32_t width, int32_t wide) {
  const int32_t steps = (p->depth + 1) / 2, full = wide ? 2 : 4, bias_words = 1 + wide;
  for (int32_t j = 0; j < width; ++j) {
    const int32_t first = j & -full, count = itc_min(full, width - first), lane = j - first;
    itc_i32 *biases = to + first * (bias_words + steps + 1), *weights = biases + bias_words * count + lane;
    const int32_t sum = itc_m4_pack_line(weights, count, itc_at(b, p->b.size, j * p->b.column_stride), p->b.size,
                                         p->b.row_stride, p->depth, wide ? 0 : p->b.zero_point);
    const int64_t bias = (int64_t)-p->a.zero_point * (wide ? sum - p->depth * p->b.zero_point : sum);
    biases[bias_words * lane] = (int32_t)bias;
    if (wide) biases[2 * lane + 1] = (int32_t)(bias >> 32);
    weights[steps * count] = p->multiplier;
  }
}

/* The tiles compute `width` columns, two rows at a time or one. The last band of columns may overlap the one before. */
ITC_INLINE void itc_m4_matmul(const itc_matmul_params* p, const int32_t* axes, const void* a, const void* b, void* y,
                              void* scratch, int32_t width, int32_t wide, int32_t rounding, itc_tiles* tiles,
                              itc_tiles* singles) {
  const int32_t rows = p->walk.rows, columns = p->walk.columns, row_words = (p->depth + 1) / 2 + wide;
  itc_i32 *weights = (itc_i32*)scratch, *strip = weights + 1 + width * (row_words + 2);
  weights[0] = rounding;
  for (int32_t plane = 0; plane < p->walk.planes; ++plane) {
    const void* left = itc_at(a, p->a.size, itc_plane_start(&p->walk, axes, 0, &p->a, plane));
    const void* right = itc_at(b, p->b.size, itc_plane_start(&p->walk, axes, 1, &p->b, plane));
    for (int32_t next = 0; next < columns; next += width) {
      const int32_t band = itc_min(next, columns - width);
      itc_m4_pack_band(p, itc_at(right, p->b.size, band * p->b.column_stride), weights + 1, width, wide);
      for (int32_t top = 0; top < rows; top += ITC_M4_STRIP_ROWS) {
        const int32_t count = itc_min(ITC_M4_STRIP_ROWS, rows - top), paired = count & -2;
        for (int32_t i = 0; i < count; ++i) {
          const void* row = itc_at(left, p->a.size, (top + i) * p->a.row_stride);
          itc_i32* line = strip + i * row_words;
          const int32_t total = itc_m4_pack_line(line, 1, row, p->a.size, p->a.column_stride, p->depth, 0);
          if (wide) line[row_words - 1] = total;
        }
        void* out = itc_at_mutable(y, p->y.size, (plane * rows + top) * columns + band);
        if (paired > 0) tiles(strip, weights, out, paired / 2);
        if (singles && paired < count)
          singles(strip + paired * row_words, weights, itc_at_mutable(out, p->y.size, paired * columns), 1);
      }
    }
  }
}

#endif
