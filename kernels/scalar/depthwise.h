#ifndef ITC_SCALAR_DEPTHWISE_H
#define ITC_SCALAR_DEPTHWISE_H

/* One output row of a depthwise convolution, a channel at a time with its weights at hand. Each input is loaded once
 * and added to the sums of all the outputs that are under way. The parameters must be constants, so that loops unroll.
 */

#include "kernels/portable/window.h"
#include "kernels/scalar/scale.h"

enum { ITC_DEPTHWISE_TAPS = 64 };

typedef struct {
  itc_window columns;
  int32_t kernel_rows, inputs, copies, x_size, w_size;
  /* Outputs that are `phases` apart read every `dilation`-th input, `stride` of those apart. */
  int32_t phases, stride;
  /* A loop takes `unroll` outputs at a time, and leaves the last `edge`. It meets padding only if it is `checked`. */
  int32_t unroll, edge, is_checked;
  itc_scaler scaler;
} itc_scalar_depthwise_params;

typedef struct {
  int32_t weights[ITC_DEPTHWISE_TAPS], sums[ITC_DEPTHWISE_TAPS], pad, bias, multiplier;
  const void* rows[ITC_DEPTHWISE_TAPS];
} itc_filter;

/* With only eight registers that can multiply, a compiler that regroups the sums has to spill the inputs. */
ITC_INLINE int32_t itc_settled(int32_t sum) {
#if defined(__GNUC__) && defined(__thumb__) && !defined(__thumb2__)
  __asm__("" : "+r"(sum));
#endif
  return sum;
}

ITC_INLINE int32_t itc_sums_under_way(const itc_scalar_depthwise_params* p) {
  return (p->columns.kernel + p->stride - 1) / p->stride;
}

/* Takes in the columns that complete the window at column `start`, and returns its sum. Columns before tap `first_tap`
 * are passed over. */
ITC_INLINE int32_t itc_advance(const itc_scalar_depthwise_params* p, itc_filter* f, int32_t start, int32_t first_tap,
                               int is_checked) {
  const int32_t width = p->columns.kernel, count = itc_sums_under_way(p);
  f->sums[count - 1] = f->bias;
  ITC_UNROLLED for (int32_t tap = itc_max(width - p->stride, first_tap); tap < width; ++tap) {
    const int32_t column = start + tap * p->columns.dilation;
    const int is_padding = is_checked && (uint32_t)column >= (uint32_t)p->columns.input;
    ITC_UNROLLED for (int32_t row = 0; row < p->kernel_rows; ++row) {
      const int32_t x = is_padding ? f->pad : itc_load(f->rows[row], p->x_size, column * p->inputs);
      ITC_UNROLLED for (int32_t i = 0; i < count; ++i) {
        if (tap >= i * p->stride)
          f->sums[i] = itc_settled(f->sums[i] + x * f->weights[row * width + tap - i * p->stride]);
      }
    }
  }
  const int32_t sum = f->sums[0];
  ITC_UNROLLED for (int32_t i = 1; i < count; ++i) f->sums[i - 1] = f->sums[i];
  return sum;
}

ITC_INLINE void itc_filter_output(const itc_scalar_depthwise_params* p, itc_filter* f, int32_t output, int is_checked,
                                  void* y) {
  const int32_t sum = itc_advance(p, f, output * p->columns.stride - p->columns.pad_before, 0, is_checked);
  itc_store(y, p->scaler.y.size, output * p->inputs * p->copies, itc_scale(&p->scaler, sum, f->multiplier));
}

ITC_INLINE void itc_filter_phase(const itc_scalar_depthwise_params* p, itc_filter* f, int32_t phase, void* y) {
  const int32_t count = itc_sums_under_way(p), end = p->columns.output - p->edge;
  ITC_UNROLLED for (int32_t i = 0; i < count; ++i) f->sums[i] = 0;
  ITC_UNROLLED for (int32_t early = count - 1; early > 0; --early) {
    itc_advance(p, f, (phase - early * p->phases) * p->columns.stride - p->columns.pad_before, early * p->stride, 1);
  }
  for (int32_t output = phase; output < end; output += p->unroll * p->phases) {
    ITC_UNROLLED for (int32_t i = 0; i < p->unroll; ++i) itc_filter_output(p, f, output + i, p->is_checked, y);
  }
  ITC_UNROLLED for (int32_t i = 0; i < p->edge; ++i) itc_filter_output(p, f, end + i, 1, y);
}

/* `pad` is one pixel of padding. Each input channel has `copies` output channels. */
ITC_INLINE void itc_scalar_depthwise(const itc_scalar_depthwise_params* p, const itc_row* rows, const void* weights,
                                     const itc_channel* channel, const void* pad, void* y) {
  const int32_t taps = p->kernel_rows * p->columns.kernel;
  itc_filter f;
  ITC_UNROLLED for (int32_t row = 0; row < p->kernel_rows; ++row) f.rows[row] = rows[row];
  for (int32_t input = 0; input < p->inputs; ++input) {
    f.pad = itc_load(pad, p->x_size, input);
    for (int32_t copy = 0; copy < p->copies; ++copy, ++channel) {
      ITC_UNROLLED for (int32_t i = 0; i < taps; ++i) f.weights[i] = itc_load(weights, p->w_size, i);
      f.bias = channel->bias;
      f.multiplier = channel->multiplier;
      for (int32_t phase = 0; phase < p->phases; ++phase) itc_filter_phase(p, &f, phase, y);
      weights = itc_at(weights, p->w_size, taps);
      y = itc_at_mutable(y, p->scaler.y.size, 1);
    }
    ITC_UNROLLED for (int32_t row = 0; row < p->kernel_rows; ++row) f.rows[row] = itc_at(f.rows[row], p->x_size, 1);
  }
}

#endif
