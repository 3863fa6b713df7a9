#ifndef ITC_AXIS_H
#define ITC_AXIS_H

#include "kernels/portable/scalar.h"

/* A tensor seen as [outer][length][inner]. */
typedef struct {
  int32_t outer, length, inner;
} itc_axis;

#endif
