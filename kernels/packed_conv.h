#ifndef ITC_PACKED_CONV_H
#define ITC_PACKED_CONV_H

/* The portable convolution on weights of 2 or 4 bits, for sums of 32 bits. `w_size` counts bits. A channel's weights
 * are cut into equal runs, one for each field of a byte, so that every loop reads both operands in order. */

#include "kernels/portable/conv.h"

typedef itc_conv_params itc_packed_conv_params;

ITC_INLINE int32_t itc_field(int32_t byte, int32_t bits, int32_t field) {
  const int32_t sign = 1 << (bits - 1);
  return ((byte >> (bits * field) & (2 * sign - 1)) ^ sign) - sign;
}

ITC_INLINE int32_t itc_packed_dot(const itc_i16* x, const uint8_t* w, int32_t bits, int32_t depth, int32_t run) {
  int32_t sum = 0;
  for (int32_t field = 0; field * run < depth; ++field) {
    const int32_t count = itc_min(run, depth - field * run), whole = count & -ITC_BLOCK;
    for (int32_t i = 0; i < whole; ++i) sum += x[field * run + i] * (int16_t)itc_field(w[i], bits, field);
    for (int32_t i = whole; i < count; ++i) sum += x[field * run + i] * itc_field(w[i], bits, field);
  }
  return sum;
}

ITC_KERNEL void itc_packed_conv_row(const itc_conv_params* p, const itc_row* rows, const void* w, const void* pad,
                                    const void* bias, const int32_t* multiplier, void* y, void* scratch) {
  const int32_t depth = p->rows.kernel * p->columns.kernel * p->group_inputs, run = (depth * p->w_size + 7) / 8;
  int32_t written = 0;
  for (int32_t column = 0; column < p->columns.output; ++column) {
    for (int32_t group = 0; group < p->groups; ++group) {
      itc_widen_window(p, rows, pad, column, group, (itc_i16*)scratch);
      for (int32_t c = group * p->group_outputs; c < (group + 1) * p->group_outputs; ++c) {
        const int64_t sum = itc_load_wide(bias, p->bias_size, c) +
                            itc_packed_dot((const itc_i16*)scratch, (const uint8_t*)w + c * run, p->w_size, depth, run);
        itc_store(y, p->y.size, written++, itc_requantize(sum, multiplier[c], p->shift, &p->y));
      }
    }
  }
}

#endif
