#ifndef ITC_SIMD_CONV_H
#define ITC_SIMD_CONV_H

/* Convolutions. A depthwise layer is staged with the rows of its window interleaved, so that one
 * itc_dot takes a column of the window. `pad` repeats the padding pixel, with a vector to spare. */

#include "kernels/simd/product.h"
#include "kernels/simd/stage.h"

/* Padding goes in whole vectors; what runs over is overwritten by the next part. */
ITC_VECTOR_INLINE void itc_stage_padding(const itc_simd_conv_params* p, char* to, const void* pad, int32_t plane,
                                         int32_t count) {
  const void* const rows[4] = {pad, pad, pad, pad};
  itc_stage(to, rows, p->product.depthwise, p->x_size, plane, (count + ITC_VECTOR_BYTES - 1) & -ITC_VECTOR_BYTES,
            ITC_ACTIVATION_OFFSET);
}

/* An input row, `tap` window rows below the top of a line; null in the padding. `x` is an image, or if `first_row` is
 * negative, a list of the rows under each of the band's windows. */
ITC_VECTOR_INLINE const void* itc_input_row(const itc_simd_conv_params* p, const void* x, int32_t first_row,
                                            int32_t line, int32_t tap) {
  const int32_t below = line * p->line_stride + tap * p->row_dilation;
  if (first_row < 0) {
    const int32_t output = itc_min(below / p->row_stride, p->band_rows - 1);
    return ((const itc_row*)x)[output * p->row_kernel + itc_min(below - output * p->row_stride, p->row_kernel - 1)];
  }
  const int32_t row = first_row * p->row_stride - p->pad_rows + below;
  return row >= 0 && row < p->input_rows ? itc_at(x, p->x_size, row * p->input_row_elements) : NULL;
}

ITC_VECTOR_INLINE void itc_stage_band(const itc_simd_conv_params* p, const void* x, const void* pad, int32_t first_row,
                                      int32_t plane, char* to) {
  const int32_t depthwise = p->product.depthwise, element = depthwise ? 4 : ITC_STAGED_SIZE;
  const int32_t live = depthwise ? itc_min(p->row_kernel, ITC_DEPTH) : 0;
  for (int32_t line = 0; line < p->lines; ++line, to += p->line_step) {
    const void* rows[4];
    ITC_UNROLLED for (int32_t d = 0; d < 4; ++d) {
      const void* row = itc_input_row(p, x, first_row, line, d < live ? d : 0);
      rows[d] = row ? row : pad;
    }
    itc_stage_padding(p, to, pad, plane, p->left);
    itc_stage(to + p->left * element, rows, live, p->x_size, plane, p->body, ITC_ACTIVATION_OFFSET);
    itc_stage_padding(p, to + (p->left + p->body) * element, pad, plane, p->right);
  }
}

ITC_VECTOR_INLINE void itc_run_band(const itc_simd_conv_params* p, const void* x, int32_t first_row, const char* w,
                                    const char* constants, const void* pad, void* y, char* staged) {
  const itc_product* product = &p->product;
  const int32_t lanes = product->vectors / product->w_planes * ITC_LANES;
  for (int32_t plane = 0; plane < product->x_planes; ++plane) {
    itc_stage_band(p, x, pad, first_row, product->x_planes < p->x_size ? ITC_WHOLE : plane,
                   staged + plane * product->plane_step);
  }
  for (int32_t group = 0; group < p->groups; ++group) {
    for (int32_t c = 0; c < p->group_outputs; c += lanes, w += p->block_bytes, constants += 12 * lanes) {
      const itc_block block = {staged + (product->depthwise ? 4 * c : group * p->group_step),
                               w,
                               constants,
                               NULL,
                               itc_at_mutable(y, product->y.size, group * p->group_outputs + c),
                               p->group_outputs % lanes == 0 ? lanes : itc_min(lanes, p->group_outputs - c),
                               (uintptr_t)w + (uintptr_t)p->block_bytes};
      itc_run_block(product, block);
    }
  }
}

/* One band, in a chain of layers. */
ITC_VECTOR_INLINE void itc_simd_conv_row(const itc_simd_conv_params* p, const void* rows, const void* w,
                                         const void* constants, const void* pad, void* y, void* scratch) {
  itc_run_band(p, rows, -1, (const char*)w, (const char*)constants, pad, y, (char*)scratch);
}

/* An image, and where a band of its output starts. */
typedef struct {
  const void* x;
  int32_t first_row;
  void* y;
} itc_band;

ITC_VECTOR_INLINE int32_t itc_bands_of_image(const itc_simd_conv_params* p) {
  return (p->output_rows + p->band_rows - 1) / p->band_rows;
}

/* The last band of an image moves back, so that all have one size. */
ITC_VECTOR_INLINE itc_band itc_band_at(const itc_simd_conv_params* p, const void* x, void* y, int32_t index) {
  const int32_t image = p->batch == 1 ? 0 : index / itc_bands_of_image(p);
  const int32_t first = itc_min((index - image * itc_bands_of_image(p)) * p->band_rows, p->output_rows - p->band_rows);
  const int32_t y_row = p->product.pixels / p->band_rows * p->product.channels;
  const itc_band band = {itc_at(x, p->x_size, image * p->input_rows * p->input_row_elements), first,
                         itc_at_mutable(y, p->product.y.size, (image * p->output_rows + first) * y_row)};
  return band;
}

ITC_VECTOR_INLINE void itc_simd_conv(const itc_simd_conv_params* params, const void* x, const void* w,
                                     const void* constants, const void* pad, void* y, void* scratch) {
  const itc_simd_conv_params p = *params;
  for (int32_t index = 0; index < p.batch * itc_bands_of_image(&p); ++index) {
    const itc_band band = itc_band_at(&p, x, y, index);
    itc_run_band(&p, band.x, band.first_row, (const char*)w, (const char*)constants, pad, band.y, (char*)scratch);
  }
}

#endif
