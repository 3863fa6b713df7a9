/* What the harness needs from a machine. It reads samples.bin and writes results.bin, in the current folder. */
#ifndef ITC_PLATFORM_H
#define ITC_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* A figure that the machine cannot measure is 0. */
typedef struct {
  int64_t status, guards_broken, arena_bytes, stack_bytes, flash_bytes, nanoseconds;
} run_record;

/* Returns 0 at the end of the samples. */
int platform_read(void* data, size_t size);
void platform_write(const void* data, size_t size);
void platform_measure(int (*run)(void*), void* arena, run_record* record);

/* Runs every sample. */
void run_samples(void);

#endif
