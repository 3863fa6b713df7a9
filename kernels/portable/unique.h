#ifndef ITC_UNIQUE_H
#define ITC_UNIQUE_H

/* Distinct values, by a heapsort, which needs neither scratch nor recursion. */

#include "kernels/portable/scalar.h"

typedef struct {
  int32_t count, size, filler;
} itc_unique_params;

/* Puts a value into the hole at `at` of a heap, and lets it sink to its place. */
ITC_KERNEL void itc_sink(itc_i32* heap, int32_t count, int32_t at, int32_t value) {
  while (at < count / 2) {
    int32_t child = 2 * at + 1;
    if (child + 1 < count && heap[child + 1] > heap[child]) ++child;
    if (heap[child] <= value) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = value;
}

ITC_KERNEL void itc_unique(const itc_unique_params* p, const void* x, void* values, itc_i32* positions,
                           itc_i32* occurrences, itc_i32* count) {
  itc_i32* sorted = positions;
  int32_t distinct = 0;
  for (int32_t i = p->count - 1; i >= 0; --i) itc_sink(sorted, p->count, i, itc_load(x, p->size, i));
  for (int32_t end = p->count - 1; end > 0; --end) {
    const int32_t last = sorted[end];
    sorted[end] = sorted[0];
    itc_sink(sorted, end, 0, last);
  }
  for (int32_t i = 0; i < p->count; ++i) {
    occurrences[i] = 0;
    itc_store(values, p->size, i, p->filler);
    if (i == 0 || sorted[i] != sorted[i - 1]) itc_store(values, p->size, distinct++, sorted[i]);
    ++occurrences[distinct - 1];
  }
  for (int32_t i = 0; i < p->count; ++i) {
    int32_t low = 0, high = distinct - 1;
    while (low < high) {
      const int32_t middle = low + (high - low) / 2;
      if (itc_load(values, p->size, middle) < itc_load(x, p->size, i)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    positions[i] = low;
  }
  *count = distinct;
}

#endif
