#ifndef ITC_GATHER_H
#define ITC_GATHER_H

/* Picks positions along an axis. Returns 1 at an index out of range, else 0. */

#include "kernels/portable/axis.h"

typedef struct {
  itc_axis axis;
  int32_t count, size, from_end, index_offset, outer_stride, count_stride, inner_stride;
} itc_gather_params;

ITC_KERNEL int itc_gather(const itc_gather_params* p, const void* x, const itc_i32* indices, void* y) {
  /* An index that does not change along the inner axis picks a whole run. */
  const int32_t run = p->inner_stride == 0 ? p->axis.inner : 1;
  for (int32_t o = 0; o < p->axis.outer; ++o) {
    for (int32_t j = 0; j < p->count; ++j) {
      for (int32_t k = 0; k < p->axis.inner; k += run, y = itc_at_mutable(y, p->size, run)) {
        int32_t index = indices[p->index_offset + o * p->outer_stride + j * p->count_stride + k * p->inner_stride];
        if (index < 0 && p->from_end) index += p->axis.length;
        if (index < 0 || index >= p->axis.length) return 1;
        itc_copy_bytes(y, itc_at(x, p->size, (o * p->axis.length + index) * p->axis.inner + k), run * p->size);
      }
    }
  }
  return 0;
}

#endif
