#ifndef ITC_WINDOW_H
#define ITC_WINDOW_H

/* Sliding windows. A kernel computes one output row from pointers to the input rows under its window. */

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t input, output, kernel, stride, dilation, pad_before;
} itc_window;

/* Null stands for a row of padding. */
typedef const void* ITC_ALIAS itc_row;

/* The input position under a tap of the window, or -1 in the padding. */
ITC_INLINE int32_t itc_window_position(const itc_window* window, int32_t output, int32_t tap) {
  const int32_t position = output * window->stride - window->pad_before + tap * window->dilation;
  return position >= 0 && position < window->input ? position : -1;
}

/* Moves the position of a window's first tap past the padding, and returns how many taps lie inside the input. */
ITC_INLINE int32_t itc_trim_window(const itc_window* window, int32_t* first) {
  int32_t taps = window->kernel;
  for (; taps > 0 && *first < 0; *first += window->dilation) --taps;
  while (taps > 0 && *first + (taps - 1) * window->dilation >= window->input) --taps;
  return taps;
}

/* Lists the rows that an output row reads at the start of `scratch`, and returns the scratch that is left. */
ITC_INLINE void* itc_list_rows(const itc_window* rows, const void* x, int32_t row_bytes, int32_t image, int32_t output,
                               void* scratch) {
  for (int32_t tap = 0; tap < rows->kernel; ++tap) {
    const int32_t position = itc_window_position(rows, output, tap);
    ((itc_row*)scratch)[tap] = position < 0 ? NULL : itc_at(x, row_bytes, image * rows->input + position);
  }
  return itc_at_mutable(scratch, 8, rows->kernel);
}

#endif
