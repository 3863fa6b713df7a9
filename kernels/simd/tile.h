#ifndef ITC_SIMD_TILE_H
#define ITC_SIMD_TILE_H

/* The sums that a product keeps in registers: some staged pixels by up to 4 vectors of outputs. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

/* Generated code folds its parameters. The interpreter cannot, and is spared the forms that would multiply its code. */
#ifdef ITC_VARIABLE_PARAMS
#define ITC_FOLDS 0
#define ITC_TILE_ROWS 8
#else
#define ITC_FOLDS 1
#define ITC_TILE_ROWS 16
#endif

/* The operands of one block of packed weights. */
typedef struct {
  const char *x, *w, *constants;
  const itc_i64* row_addends; /* One for each pixel, or null. */
  void* y;
  int32_t count;      /* The outputs of a pixel in this block. */
  uintptr_t prefetch; /* The next weights to fetch, which may lie past the last. */
} itc_block;

/* A tile's size, which must be constant. Each plane of a pixel takes a row. */
typedef struct {
  int32_t rows, vectors, depthwise;
} itc_tile;

typedef itc_vector itc_sums[ITC_TILE_ROWS][4];

/* Loops over a tile. The bounds are constant even before inlining, so that every compiler unrolls them. */
#define ITC_FOR_ROWS(tile) ITC_UNROLLED for (int32_t m = 0; m < ITC_TILE_ROWS; ++m) if (m < (tile).rows)
#define ITC_FOR_VECTORS(tile) ITC_UNROLLED for (int32_t n = 0; n < ITC_TILE_VECTORS; ++n) if (n < (tile).vectors)

#endif
