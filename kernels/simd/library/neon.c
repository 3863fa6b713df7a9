#include "kernels/simd/library/library.h"

#ifdef __aarch64__
#include "kernels/simd/library/members.h"
#include "kernels/simd/neon.h"
#else
#define ITC_MEMBERS 0
#endif

const itc_simd_library itc_neon_library = {ITC_MEMBERS};
