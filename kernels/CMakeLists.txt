add_library(itc_kernels STATIC simd/library/avx2.c simd/library/avx512.c simd/library/neon.c)
target_compile_definitions(itc_kernels PRIVATE ITC_VARIABLE_PARAMS)
itc_expose_headers(itc_kernels PUBLIC)
