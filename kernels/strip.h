#ifndef ITC_STRIP_H
#define ITC_STRIP_H

/* One output row of a convolution, around two generated functions. `gather` copies the input columns under a segment
 * of the row into a strip, and `tiles` computes all channels of its pixels. */

#include "kernels/portable/window.h"

typedef struct {
  itc_window columns;
  int32_t kernel_rows, is_padded, groups, x_group_bytes, y_group_bytes, w_group_bytes;
  /* Output pixels that are `phases` apart read every `column_step`-th input, `stride` of those apart. */
  int32_t column_step, phases, stride;
  int32_t column_bytes, segment, tile_pixels;
} itc_strip_conv_params;

typedef void itc_gather_columns(const void* const* rows, int32_t offset, void* strip, int32_t columns);
typedef void itc_tiles(const void* strip, const void* weights, void* y, int32_t tiles);

/* Fills the strip with `count` columns from input column `first`, which may lie in the padding. */
ITC_INLINE void itc_fill_strip(const itc_strip_conv_params* p, const void* const* rows, const void* const* pad_rows,
                               int32_t group, int32_t first, int32_t count, void* strip, itc_gather_columns* gather) {
  const int32_t step = p->column_step, offset = group * p->x_group_bytes;
  for (int32_t done = 0; done < count;) {
    const int32_t column = first + done * step;
    const int is_inside = !p->is_padded || (column >= 0 && column < p->columns.input);
    const int32_t available = p->is_padded ? (p->columns.input - column + step - 1) / step : count;
    const int32_t run = is_inside ? itc_min(count - done, available) : 1;
    gather(is_inside ? rows : pad_rows, is_inside ? offset + column * p->groups * p->x_group_bytes : offset,
           itc_at_mutable(strip, p->column_bytes, done), run);
    done += run;
  }
}

/* `pad` is one pixel of padding, and `pad_rows` has room for a pointer per row of the kernel. `singles` is `tiles` for
 * one pixel at a time, or null if every tile is full. */
ITC_INLINE void itc_strip_conv(const itc_strip_conv_params* p, const void* const* rows, const void* weights,
                               const void* pad, void* y, void* strip, const void** pad_rows, itc_gather_columns* gather,
                               itc_tiles* tiles, itc_tiles* singles) {
  const int32_t y_pixel_bytes = p->groups * p->y_group_bytes;
  for (int32_t i = 0; p->is_padded && i < p->kernel_rows; ++i) pad_rows[i] = pad;
  for (int32_t group = 0; group < p->groups; ++group) {
    const void* w = itc_at(weights, p->w_group_bytes, group);
    for (int32_t phase = 0; phase < p->phases; ++phase) {
      for (int32_t first = phase; first < p->columns.output; first += p->segment * p->phases) {
        const int32_t pixels = itc_min(p->segment, (p->columns.output - first + p->phases - 1) / p->phases);
        itc_fill_strip(p, rows, p->is_padded ? pad_rows : rows, group,
                       first * p->columns.stride - p->columns.pad_before, (pixels - 1) * p->stride + p->columns.kernel,
                       strip, gather);
        char* out = (char*)y + first * y_pixel_bytes + group * p->y_group_bytes;
        const int32_t full = (int32_t)((uint32_t)pixels / (uint32_t)p->tile_pixels), done = full * p->tile_pixels;
        if (full > 0) tiles(strip, w, out, full);
        if (singles && done < pixels) {
          singles(itc_at(strip, p->stride * p->column_bytes, done), w, out + done * p->phases * y_pixel_bytes,
                  pixels - done);
        }
      }
    }
  }
}

#endif
