#ifndef ITC_STEPS_H
#define ITC_STEPS_H

/* What the code between kernels needs: constants, and rows in whole tensors and in ring buffers. */

#include "kernels/portable/scalar.h"

#ifdef __GNUC__
#define ITC_ALIGNED(bytes) __attribute__((aligned(bytes)))
/* Kept apart, so that the stack holds one layer's variables at a time. */
#define ITC_STEP static __attribute__((noinline))
/* A kernel inlined into a function that knows its parameters, which the compiler folds. */
#define ITC_SPECIALIZED static __attribute__((noinline, flatten))
#else
#define ITC_ALIGNED(bytes)
#define ITC_STEP static
#define ITC_SPECIALIZED static
#endif

#define ITC_BYTES(count)        \
  union {                       \
    unsigned char bytes[count]; \
    int64_t alignment;          \
  }

/* Where a row of a tensor lies in a buffer that keeps the last `kept` rows. Some cores cannot divide. */
ITC_INLINE int32_t itc_ring_slot(int32_t row, int32_t rows, int32_t kept) {
  if (kept >= rows) return row;
  if (rows > 1024) return (int32_t)((uint32_t)row % (uint32_t)kept);
  return row - kept * (row * (((1 << 20) + kept - 1) / kept) >> 20);
}

/* Lists the input rows under the windows of `outputs` rows, the first of which starts at row `first`. */
ITC_INLINE void itc_point_at_rows(const void** list, const void* x, const void* padding, int32_t row_bytes,
                                  int32_t rows, int32_t kept, int32_t first, int32_t outputs, int32_t stride,
                                  int32_t kernel, int32_t dilation) {
  for (int32_t i = 0; i < outputs; ++i) {
    for (int32_t k = 0; k < kernel; ++k) {
      const int32_t row = first + i * stride + k * dilation;
      *list++ = (uint32_t)row < (uint32_t)rows ? itc_at(x, row_bytes, itc_ring_slot(row, rows, kept)) : padding;
    }
  }
}

#endif
