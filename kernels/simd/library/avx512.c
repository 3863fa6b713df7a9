#include "kernels/simd/library/library.h"

#ifdef __x86_64__
#include "kernels/simd/avx512.h"
#include "kernels/simd/library/members.h"
#else
#define ITC_MEMBERS 0
#endif

const itc_simd_library itc_avx512_library = {ITC_MEMBERS};
