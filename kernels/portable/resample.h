#ifndef ITC_RESAMPLE_H
#define ITC_RESAMPLE_H

/* A weighted sum of neighbours along an axis. */

#include "kernels/portable/axis.h"

typedef struct {
  itc_axis axis;
  int32_t outputs, taps, multiplier, shift;
  itc_input x;
  itc_output y;
} itc_resample_params;

ITC_KERNEL void itc_resample(const itc_resample_params* params, const void* x, const int32_t* first,
                             const int16_t* weights, void* y) {
  const itc_resample_params p = *params;
  int32_t written = 0;
  for (int32_t o = 0; o < p.axis.outer; ++o) {
    for (int32_t j = 0; j < p.outputs; ++j) {
      const int32_t start = (o * p.axis.length + first[j]) * p.axis.inner;
      for (int32_t k = 0; k < p.axis.inner; ++k) {
        int64_t sum = 0;
        for (int32_t t = 0; t < p.taps; ++t) {
          sum +=
              ((int64_t)itc_load(x, p.x.size, start + t * p.axis.inner + k) - p.x.zero_point) * weights[j * p.taps + t];
        }
        itc_store(y, p.y.size, written++, itc_requantize(sum, p.multiplier, p.shift, &p.y));
      }
    }
  }
}

#endif
