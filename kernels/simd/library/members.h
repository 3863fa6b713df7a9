#ifndef ITC_SIMD_MEMBERS_H
#define ITC_SIMD_MEMBERS_H

/* The members of an itc_simd_library, over the vector layer that was included before. */

#include "kernels/simd/binary.h"
#include "kernels/simd/conv.h"
#include "kernels/simd/matmul.h"
#include "kernels/simd/normalize.h"
#include "kernels/simd/pool.h"
#include "kernels/simd/rescale.h"
#include "kernels/simd/softmax.h"
#include "kernels/simd/table.h"

#define ITC_MEMBERS                                                                                     \
  itc_simd_binary, itc_simd_conv, itc_simd_matmul, itc_simd_normalize, itc_simd_pool, itc_simd_rescale, \
      itc_simd_softmax, itc_simd_table

#endif
