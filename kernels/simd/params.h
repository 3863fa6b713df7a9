#ifndef ITC_SIMD_PARAMS_H
#define ITC_SIMD_PARAMS_H

/* The parameters of the vector kernels. They need no vector layer. */

#include "kernels/portable/normalize.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/rescale.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/table.h"

typedef itc_normalize_params itc_simd_normalize_params;
typedef itc_pool_params itc_simd_pool_params;
typedef itc_rescale_params itc_simd_rescale_params;
typedef itc_softmax_params itc_simd_softmax_params;
typedef itc_table_params itc_simd_table_params;

/* How sums are requantized, and the three vectors of constants that this takes for each vector of outputs.
 *   Short  whole sums fit a lane, y has 8 bits: the bias, a 15-bit multiplier, and its shift less 17
 *   High   whole sums fit a lane, even if raised so that the shift is 33: the bias, the multiplier, nothing
 *   Wide   each plane's sums fit a lane: the multiplier, and a wide addend */
enum { ITC_FINISH_WIDE, ITC_FINISH_HIGH, ITC_FINISH_SHORT };

/* The products of staged pixels with one block of packed weights. Steps are in bytes of the staged data. */
typedef struct {
  int32_t vectors;            /* Of weights in a block. */
  int32_t depthwise;          /* Each output lane reads a staged lane of its own. */
  int32_t x_planes, w_planes; /* Over 1 for 16 bits: the low bytes, then those that count 256 times. */
  int32_t w_bits, pairs_fit;  /* For itc_weights and itc_dot. */
  int32_t tap_rows, tap_row_step, tap_columns, tap_column_step, run; /* A window is runs of adjacent lanes. */
  int32_t pixels, width, pixel_step, row_step, plane_step;
  int32_t prefetch_step; /* The bytes of later weights to fetch for each lane of a run. */
  int32_t finish, shift;
  int32_t channels; /* Elements from one output pixel to the next. */
  itc_output y;
} itc_product;

/* The output is computed in bands of rows. A band's input is staged as lines, with the padding in place. */
typedef struct {
  itc_product product;
  int32_t batch, x_size, input_rows, input_row_elements, output_rows, band_rows;
  int32_t row_stride, row_dilation, row_kernel, pad_rows;
  int32_t lines, line_step, line_stride; /* The stride is in rows of the input. */
  int32_t left, body, right;             /* The elements of a line: padding, input, padding. */
  int32_t groups, group_step, group_outputs, block_bytes;
  int32_t patch_group, point_step; /* For winograd.h: the patches of a tile, and the bytes of a point. */
} itc_simd_conv_params;
typedef itc_simd_conv_params itc_simd_winograd_params;

/* The scratch holds the staged rows of a, then one block of b with its constants, then the addends of the rows. */
typedef struct {
  itc_product product;
  itc_walk walk;
  itc_view a, b;
  int32_t depth, multiplier, block_start, column_start, gathered_start, constants_start, addends_start;
} itc_simd_matmul_params;

/* Add, or with `multiplies`, Multiply by `multiplier_a`. A short sum has only 8-bit tensors. */
typedef struct {
  itc_walk walk;
  itc_view a, b;
  int32_t multiplies, is_short, multiplier_a, multiplier_b, shift;
  int64_t offset;
  itc_output y;
} itc_simd_binary_params;

#endif
