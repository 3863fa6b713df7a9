/* The harness on an operating system. */

#define _POSIX_C_SOURCE 199309L  // NOLINT(bugprone-reserved-identifier)

#include <stdio.h>
#include <time.h>

#include "platform.h"

static FILE *samples, *results;

int platform_read(void* data, size_t size) { return fread(data, 1, size, samples) == size; }

void platform_write(const void* data, size_t size) { fwrite(data, 1, size, results); }

void platform_measure(int (*run)(void*), void* arena, run_record* record) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  record->status = run(arena);
  clock_gettime(CLOCK_MONOTONIC, &end);
  record->nanoseconds = (int64_t)(end.tv_sec - start.tv_sec) * 1000000000 + (end.tv_nsec - start.tv_nsec);
}

int main(void) {
  samples = fopen("samples.bin", "rb");
  results = fopen("results.bin", "wb");
  if (!samples || !results) return 1;
  run_samples();
  return ferror(results) || fclose(results) != 0;
}
