#ifndef ITC_CONV_H
#define ITC_CONV_H

/* Convolution. The bias has the input's zero point folded in; `pad` is one pixel of padding, in x's type. */

#include "kernels/portable/dot.h"
#include "kernels/portable/window.h"

typedef struct {
  int32_t batch;
  itc_window rows, columns;
  int32_t groups, group_inputs, group_outputs, x_size, w_size, bias_size, shift;
  itc_output y;
} itc_conv_params;

ITC_INLINE void itc_widen_window(const itc_conv_params* p, const itc_row* rows, const void* pad, int32_t column,
                                 int32_t group, itc_i16* patch) {
  for (int32_t i = 0; i < p->rows.kernel; ++i) {
    for (int32_t j = 0; j < p->columns.kernel; ++j, patch += p->group_inputs) {
      const int32_t position = rows[i] ? itc_window_position(&p->columns, column, j) : -1;
      const int32_t first = (itc_max(position, 0) * p->groups + group) * p->group_inputs;
      itc_widen(patch, itc_at(position < 0 ? pad : rows[i], p->x_size, first), p->x_size, p->group_inputs);
    }
  }
}

/* The scratch holds one window of one group, at 16 bits. */
ITC_KERNEL void itc_conv_row(const itc_conv_params* p, const itc_row* rows, const void* w, const void* pad,
                             const void* bias, const int32_t* multiplier, void* y, void* scratch) {
  const int32_t depth = p->rows.kernel * p->columns.kernel * p->group_inputs;
  const itc_output out = p->y;
  int32_t written = 0;
  for (int32_t column = 0; column < p->columns.output; ++column) {
    for (int32_t group = 0; group < p->groups; ++group) {
      itc_widen_window(p, rows, pad, column, group, (itc_i16*)scratch);
      const int32_t end = (group + 1) * p->group_outputs;
      for (int32_t c = group * p->group_outputs; c < end; c += 4) {
        int64_t sums[4];
        itc_dot4((const itc_i16*)scratch, p->x_size, itc_at(w, p->w_size, c * depth), p->w_size, depth, end - c, depth,
                 sums);
        for (int32_t k = 0; k < itc_min(4, end - c); ++k) {
          const int64_t sum = sums[k] + itc_load_wide(bias, p->bias_size, c + k);
          itc_store(y, out.size, written++, itc_requantize(sum, multiplier[c + k], p->shift, &out));
        }
      }
    }
  }
}

ITC_KERNEL void itc_conv(const itc_conv_params* p, const void* x, const void* w, const void* pad, const void* bias,
                         const int32_t* multiplier, void* y, void* scratch) {
  const int32_t x_row = p->columns.input * p->groups * p->group_inputs * p->x_size;
  const int32_t y_row = p->columns.output * p->groups * p->group_outputs * p->y.size;
  for (int32_t image = 0; image < p->batch; ++image) {
    for (int32_t row = 0; row < p->rows.output; ++row, y = (char*)y + y_row) {
      void* rest = itc_list_rows(&p->rows, x, x_row, image, row, scratch);
      itc_conv_row(p, (const itc_row*)scratch, w, pad, bias, multiplier, y, rest);
    }
  }
}

#endif
