#ifndef ITC_SIMD_LIBRARY_H
#define ITC_SIMD_LIBRARY_H

/* The vector kernels as the interpreter calls them: compiled once for each instruction set, for any parameters. */

#include "kernels/simd/params.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  void (*binary)(const itc_simd_binary_params*, const int32_t*, const void*, const void*, void*);
  void (*conv)(const itc_simd_conv_params*, const void*, const void*, const void*, const void*, void*, void*);
  void (*matmul)(const itc_simd_matmul_params*, const int32_t*, const void*, const void*, void*, void*);
  void (*normalize)(const itc_simd_normalize_params*, const void*, const void*, void*);
  void (*pool)(const itc_simd_pool_params*, const void*, void*);
  void (*rescale)(const itc_simd_rescale_params*, const void*, const void*, void*);
  void (*softmax)(const itc_simd_softmax_params*, const int32_t*, const void*, const int32_t*, const int32_t*,
                  const void*, void*, void*);
  void (*table)(const itc_simd_table_params*, const void*, const void*, void*);
  /* Null unless lanes hold 16-bit factors. */
  void (*winograd)(const itc_simd_conv_params*, const void*, const void*, const void*, const void*, void*, void*);
} itc_simd_library;

/* Those of another architecture hold null pointers. */
extern const itc_simd_library itc_avx512_library, itc_avx2_library, itc_neon_library;

#ifdef __cplusplus
}
#endif

#endif
