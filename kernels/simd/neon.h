#ifndef ITC_SIMD_NEON_H
#define ITC_SIMD_NEON_H

/* The vector layer for AArch64. See layer.h. It uses the dot product where the compiler's options allow it. */

#include <arm_neon.h>

#include "kernels/simd/layer.h"

/* GCC's early scheduler starts all of a tile's loads at once, and then runs out of registers. */
#ifdef __clang__
#define ITC_TARGET
#else
#define ITC_TARGET __attribute__((optimize("no-schedule-insns")))
#endif
#define ITC_VECTOR_BYTES 16
#define ITC_DEPTH 4
#define ITC_ACTIVATION_OFFSET 0
#define ITC_TILE_VECTORS 4
#define ITC_WIDE_SLOT(lane) (lane)

typedef int32x4_t itc_vector;
typedef uint64x2_t itc_half_wide;
typedef struct {
  itc_half_wide first, second;
} itc_wide;

ITC_VECTOR_INLINE itc_vector itc_splat(int32_t value) { return vdupq_n_s32(value); }

ITC_VECTOR_INLINE itc_vector itc_min_lanes(itc_vector a, itc_vector b) { return vminq_s32(a, b); }

ITC_VECTOR_INLINE itc_vector itc_max_lanes(itc_vector a, itc_vector b) { return vmaxq_s32(a, b); }

ITC_VECTOR_INLINE itc_vector itc_clamp_bytes(itc_vector v, int32_t min, int32_t max) {
  if (min > INT8_MIN) v = (itc_vector)vmaxq_s8((int8x16_t)v, vdupq_n_s8((int8_t)min));
  return max < INT8_MAX ? (itc_vector)vminq_s8((int8x16_t)v, vdupq_n_s8((int8_t)max)) : v;
}

ITC_VECTOR_INLINE itc_vector itc_load_whole(const void* from, int32_t size) {
  if (size == 1) return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_s32(*(const itc_unaligned_i32*)from))));
  if (size == 2) return vmovl_s16((int16x4_t)vld1_s8((const int8_t*)from));
  return (itc_vector)vld1q_s8((const int8_t*)from);
}

ITC_VECTOR_INLINE void itc_store_whole(void* to, int32_t size, itc_vector v) {
  const int16x4_t halves = vmovn_s32(v);
  if (size == 1) *(itc_unaligned_i32*)to = vget_lane_s32((int32x2_t)vmovn_s16(vcombine_s16(halves, halves)), 0);
  if (size == 2) vst1_s8((int8_t*)to, (int8x8_t)halves);
  if (size == 4) vst1q_s8((int8_t*)to, (int8x16_t)v);
}

ITC_VECTOR_INLINE itc_wide itc_multiply_wide(itc_vector a, itc_vector b) {
  const itc_wide product = {(itc_half_wide)vmull_s32(vget_low_s32(a), vget_low_s32(b)),
                            (itc_half_wide)vmull_high_s32(a, b)};
  return product;
}

ITC_VECTOR_INLINE itc_vector itc_wide_bits(itc_wide v, int32_t shift) {
  if (shift == 32) return vuzp2q_s32((itc_vector)v.first, (itc_vector)v.second);
  return vuzp1q_s32((itc_vector)(v.first >> shift), (itc_vector)(v.second >> shift));
}

ITC_VECTOR_INLINE itc_vector itc_multiply_high(itc_vector v, itc_vector m) { return vqdmulhq_s32(v, m) >> 1; }

ITC_VECTOR_INLINE itc_vector itc_multiply_short(itc_vector v, itc_vector m) { return vqdmulhq_s32(v, m << 15); }

ITC_VECTOR_INLINE itc_vector itc_pack(const itc_vector v[4], int32_t halve, int32_t addend) {
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), high = vqmovn_high_s32(vqmovn_s32(v[2]), v[3]);
  if (!halve) return (itc_vector)vqmovn_high_s16(vqmovn_s16(low), high);
  const int16x8_t added = vdupq_n_s16((int16_t)addend);
  return (itc_vector)vqshrn_high_n_s16(vqshrn_n_s16(vqaddq_s16(low, added), 1), vqaddq_s16(high, added), 1);
}

ITC_VECTOR_INLINE void itc_store_quarter(void* to, itc_vector v, int32_t index, int32_t count) {
  if (count >= 4) {
    *(itc_unaligned_i32*)to = v[index];
  } else {
    itc_store_low_bytes(to, (uint32_t)v[index], count);
  }
}

ITC_VECTOR_INLINE itc_vector itc_pack_halves(itc_vector a, itc_vector b, int32_t min, int32_t max) {
  int16x8_t halves = vqmovn_high_s32(vqmovn_s32(a), b);
  if (min > INT16_MIN) halves = vmaxq_s16(halves, vdupq_n_s16((int16_t)min));
  if (max < INT16_MAX) halves = vminq_s16(halves, vdupq_n_s16((int16_t)max));
  return (itc_vector)halves;
}

ITC_VECTOR_INLINE itc_vector itc_split(itc_vector a, itc_vector b, int32_t high) {
  return (itc_vector)(high ? vuzp2q_s8((int8x16_t)a, (int8x16_t)b) : vuzp1q_s8((int8x16_t)a, (int8x16_t)b));
}

ITC_VECTOR_INLINE itc_vector itc_lookup(const int32_t* table, itc_vector index) {
  const itc_vector found = {table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
  return found;
}

ITC_VECTOR_INLINE itc_vector itc_gather_pairs(const int16_t* table, itc_vector index) {
  itc_vector found = index;
  ITC_UNROLLED for (int32_t i = 0; i < 4; ++i) found[i] = *(const itc_unaligned_i32*)(table + index[i]);
  return found;
}

ITC_VECTOR_INLINE itc_vector itc_lookup_bytes(const int8_t* table, itc_vector index) {
  int8x16_t found = vqtbl4q_s8(vld1q_s8_x4(table), (uint8x16_t)index);
  ITC_UNROLLED for (int32_t i = 64; i < 256; i += 64) {
    found = vqtbx4q_s8(found, vld1q_s8_x4(table + i), vsubq_u8((uint8x16_t)index, vdupq_n_u8((uint8_t)i)));
  }
  return (itc_vector)found;
}

ITC_VECTOR_INLINE void itc_store_staged(void* to, itc_vector bytes) { itc_store_whole(to, 4, bytes); }

ITC_VECTOR_INLINE void itc_interleave(const itc_vector rows[4], itc_vector lanes[4]) {
  const int8x16x2_t ab = vzipq_s8((int8x16_t)rows[0], (int8x16_t)rows[1]);
  const int8x16x2_t cd = vzipq_s8((int8x16_t)rows[2], (int8x16_t)rows[3]);
  ITC_UNROLLED for (int32_t i = 0; i < 2; ++i) {
    lanes[2 * i] = (itc_vector)vzip1q_s16((int16x8_t)ab.val[i], (int16x8_t)cd.val[i]);
    lanes[2 * i + 1] = (itc_vector)vzip2q_s16((int16x8_t)ab.val[i], (int16x8_t)cd.val[i]);
  }
}

#ifdef __ARM_FEATURE_DOTPROD

ITC_VECTOR_INLINE itc_vector itc_arrange(itc_vector lanes) { return lanes; }

ITC_VECTOR_INLINE itc_vector itc_dot(itc_vector sum, itc_vector x, itc_vector w, int32_t pairs_fit) {
  (void)pairs_fit;
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}

#else

/* Moves each lane's first two bytes to the low half, and its last two to the high half. */
ITC_VECTOR_INLINE itc_vector itc_arrange(itc_vector lanes) {
  const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return (itc_vector)vqtbl1q_s8((int8x16_t)lanes, order);
}

/* Two products fit 16 bits unless all four factors are -128, which `pairs_fit` rules out. Assembly, so that no
 * compiler gathers the products first and runs out of registers. */
ITC_VECTOR_INLINE itc_vector itc_dot(itc_vector sum, itc_vector x, itc_vector w, int32_t pairs_fit) {
  itc_vector products;
  if (pairs_fit) {
    __asm__("smull %1.8h, %2.8b, %3.8b\n\tsmlal2 %1.8h, %2.16b, %3.16b\n\tsadalp %0.4s, %1.8h"
            : "+w"(sum), "=&w"(products)
            : "w"(x), "w"(w));
  } else {
    __asm__("smull %1.8h, %2.8b, %3.8b\n\tsadalp %0.4s, %1.8h\n\tsmull2 %1.8h, %2.16b, %3.16b\n\tsadalp %0.4s, %1.8h"
            : "+w"(sum), "=&w"(products)
            : "w"(x), "w"(w));
  }
  return sum;
}

#endif

ITC_VECTOR_INLINE itc_vector itc_broadcast(const void* lane) {
  return itc_arrange(itc_splat(*(const itc_unaligned_i32*)lane));
}

ITC_VECTOR_INLINE itc_vector itc_operand(const void* lanes) { return itc_arrange(itc_load_whole(lanes, 4)); }

ITC_VECTOR_INLINE itc_vector itc_weights(const void* lanes, int32_t bits) {
  if (bits != 4) return itc_operand(lanes);
  const int8x8_t pairs = vld1_s8((const int8_t*)lanes);
  return itc_arrange((itc_vector)vcombine_s8(vshl_n_s8(pairs, 4), vand_s8(pairs, vdup_n_s8(~15))));
}

#endif
