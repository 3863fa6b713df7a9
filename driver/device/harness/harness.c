/* Runs a generated model on each sample. ports.h, written for the model, names its symbols. */

#include "platform.h"
#include "ports.h"

#if defined(HARNESS_SANITIZE)
#include <sanitizer/asan_interface.h>
#endif

#define GUARD_WORDS 256
#define ARENA_WORDS ((ARENA_BYTES_OF_MODEL + 3) / 4)

static uint32_t memory[GUARD_WORDS + 16 + ARENA_WORDS + GUARD_WORDS] __attribute__((aligned(128)));

/* Differs from one sample to the next, so that a model cannot rely on what it finds in its arena. */
static uint32_t garbage(uint32_t sample, size_t word) {
  const uint32_t mixed = ((uint32_t)word + sample * 40503U + 1U) * 2654435761U;
  return mixed ^ (mixed >> 15);
}

static int untouched(uint32_t sample, size_t begin, size_t end) {
  for (size_t i = begin; i < end; ++i) {
    if (((const uint8_t*)memory)[i] != (uint8_t)(garbage(sample, i / 4) >> (i % 4 * 8))) return 0;
  }
  return 1;
}

void run_samples(void) {
  /* The arena is aligned as the header asks, and no better. */
  const size_t begin = 4 * GUARD_WORDS + ALIGNMENT_OF_MODEL, end = begin + ARENA_BYTES_OF_MODEL;
  char* arena = (char*)memory + begin;
  static run_record record;
  for (uint32_t sample = 0;; ++sample) {
    char marker;
    if (!platform_read(&marker, 1)) return;
    for (size_t i = 0; i < sizeof memory / 4; ++i) memory[i] = garbage(sample, i);
    read_inputs(arena);
#if defined(HARNESS_SANITIZE)
    ASAN_POISON_MEMORY_REGION(memory, begin);
    ASAN_POISON_MEMORY_REGION((char*)memory + end, sizeof memory - end);
#endif
    platform_measure(RUN_OF_MODEL, arena, &record);
#if defined(HARNESS_SANITIZE)
    ASAN_UNPOISON_MEMORY_REGION(memory, sizeof memory);
#endif
    record.guards_broken = !untouched(sample, 0, begin) || !untouched(sample, end, sizeof memory);
    record.arena_bytes = ARENA_BYTES_OF_MODEL;
    platform_write(&record, sizeof record);
    write_outputs(arena);
  }
}
