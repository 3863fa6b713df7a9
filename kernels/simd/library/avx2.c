#include "kernels/simd/library/library.h"

#ifdef __x86_64__
#include "kernels/simd/avx2.h"
#include "kernels/simd/library/members.h"
#else
#define ITC_MEMBERS 0
#endif

const itc_simd_library itc_avx2_library = {ITC_MEMBERS};
