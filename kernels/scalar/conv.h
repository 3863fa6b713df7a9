#ifndef ITC_SCALAR_CONV_H
#define ITC_SCALAR_CONV_H

/* Convolution. Output rows are cut into runs of pixels, and a tile takes one pixel from each of several runs. The
 * inputs under a run are staged once, as [column][kernel row][channel], which makes each of its windows contiguous. */

#include "kernels/portable/window.h"
#include "kernels/scalar/tile.h"

typedef struct {
  itc_tile tile;
  itc_window columns;
  int32_t kernel_rows, groups, group_inputs, group_bytes, x_size, is_padded, run, column_words;
  /* Whether the runs of a call may leave a tile partly empty. */
  int32_t is_ragged;
} itc_scalar_conv_params;

typedef struct {
  const itc_row* rows;
  int32_t column;
} itc_run_start;

ITC_INLINE int32_t itc_run_columns(const itc_scalar_conv_params* p) {
  return (p->run - 1) * p->columns.stride + p->columns.kernel;
}

/* Returns the next run, or the same again if it is the last. */
ITC_INLINE itc_run_start itc_take_run(const itc_scalar_conv_params* p, itc_run_start* next, int is_last) {
  const itc_run_start run = *next;
  if (p->is_ragged && is_last) return run;
  next->column += p->run * p->columns.stride;
  if (next->column == p->columns.output * p->columns.stride - p->columns.pad_before) {
    next->column = -p->columns.pad_before;
    next->rows += p->kernel_rows;
  }
  return run;
}

ITC_INLINE const void* itc_run_input(const itc_scalar_conv_params* p, itc_run_start run, int32_t row, const void* pad,
                                     int32_t group) {
  const int is_padding = p->is_padded && (uint32_t)run.column >= (uint32_t)p->columns.input;
  const void* pixel = is_padding ? pad : itc_at(run.rows[row], p->x_size * p->groups * p->group_inputs, run.column);
  return itc_at(pixel, p->x_size, group * p->group_inputs);
}

ITC_INLINE void itc_stage_row(const itc_scalar_conv_params* p, itc_i32* to, itc_run_start a, itc_run_start b,
                              const void* pad, int32_t group, int32_t row) {
  itc_stage(&p->tile, to, row * p->group_inputs, itc_run_input(p, a, row, pad, group),
            itc_run_input(p, b, row, pad, group), p->x_size, 1, p->group_inputs);
}

ITC_INLINE void itc_stage_runs(const itc_scalar_conv_params* p, itc_i32* to, itc_run_start a, itc_run_start b,
                               const void* pad, int32_t group) {
  const int32_t unrolled = p->kernel_rows * p->group_inputs <= 12 ? p->kernel_rows : 0;
  for (int32_t column = 0; column < itc_run_columns(p); ++column, to += p->column_words) {
    ITC_UNROLLED for (int32_t row = 0; row < unrolled; ++row) itc_stage_row(p, to, a, b, pad, group, row);
    for (int32_t row = unrolled; row < p->kernel_rows; ++row) itc_stage_row(p, to, a, b, pad, group, row);
    a.column += p->columns.dilation;
    b.column += p->columns.dilation;
  }
}

/* `pad` is one pixel of padding. A dilated layer has runs of one pixel. */
ITC_INLINE void itc_scalar_conv(const itc_scalar_conv_params* p, const itc_row* rows, int32_t row_count,
                                const void* weights, const itc_channel* channels, const int32_t* outliers,
                                const void* pad, void* y, itc_i32* scratch, itc_dot* dot, itc_dot* tail) {
  const itc_tile* t = &p->tile;
  const int32_t runs = row_count * (p->columns.output / p->run), y_pixel = p->groups * t->channels;
  itc_i32* staged = scratch + t->chunk * t->pixels;
  for (int32_t group = 0; group < p->groups; ++group) {
    const int32_t* next_outliers = outliers;
    itc_run_start next = {rows, -p->columns.pad_before};
    for (int32_t first = 0; first < runs; first += t->pixels) {
      const int32_t pixels = p->is_ragged ? itc_min(t->pixels, runs - first) : t->pixels;
      for (int32_t word = 0; word < itc_tile_words(t); ++word) {
        const itc_run_start a = itc_take_run(p, &next, first + word * t->lanes + 1 >= runs);
        const itc_run_start b = t->lanes == 2 ? itc_take_run(p, &next, first + word * 2 + 2 >= runs) : a;
        itc_stage_runs(p, staged + word * t->weave, a, b, pad, group);
      }
      for (int32_t i = 0; i < p->run; ++i) {
        void* out = itc_at_mutable(y, t->scaler.y.size, (first * p->run + i) * y_pixel + group * t->channels);
        next_outliers =
            itc_run_tile(t, staged + i * p->columns.stride * p->column_words, itc_at(weights, p->group_bytes, group),
                         channels + group * t->channels, outliers, pixels, out, p->run * y_pixel, scratch, dot, tail);
      }
    }
    outliers = next_outliers;
  }
}

#endif
