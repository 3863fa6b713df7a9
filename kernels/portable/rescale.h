#ifndef ITC_RESCALE_H
#define ITC_RESCALE_H

/* A multiplier and an offset for each position along an axis. */

#include "kernels/portable/axis.h"

typedef struct {
  itc_axis axis;
  int32_t x_size, offset_size, shift;
  itc_output y;
} itc_rescale_params;

ITC_KERNEL void itc_rescale(const itc_rescale_params* params, const void* x, const int32_t* multiplier,
                            const void* offset, void* y) {
  const itc_rescale_params p = *params;
  int32_t at = 0;
  for (int32_t o = 0; o < p.axis.outer; ++o) {
    for (int32_t i = 0; i < p.axis.length; ++i) {
      const int64_t factor = multiplier[i], addend = itc_load_wide(offset, p.offset_size, i);
      for (int32_t k = 0; k < p.axis.inner; ++k, ++at) {
        itc_store(y, p.y.size, at,
                  itc_clamp((itc_load(x, p.x_size, at) * factor + addend) >> p.shift, p.y.min, p.y.max));
      }
    }
  }
}

#endif
