#include "kernels/simd/library/library.h"

#ifdef __x86_64__
#include "kernels/simd/avx2.h"
#include "kernels/simd/library/members.h"
#include "kernels/simd/winograd.h"
const itc_simd_library itc_avx2_library = {ITC_MEMBERS, itc_simd_winograd};
#else
const itc_simd_library itc_avx2_library = {0};
#endif
