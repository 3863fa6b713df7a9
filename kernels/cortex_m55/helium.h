#ifndef ITC_HELIUM_H
#define ITC_HELIUM_H

/* The vector layer of kernels/simd/layer.h for Helium, without its part for products. Helium cannot add 64-bit lanes,
 * so wide lanes are kept as their low and their high words. */

#include <arm_mve.h>

#include "kernels/simd/layer.h"

#define ITC_TARGET
#define ITC_VECTOR_BYTES 16
#define ITC_HAS_MASKS
#define ITC_HAS_OWN_WIDE

typedef int32x4_t itc_vector;
typedef struct {
  uint32x4_t low;
  itc_vector high;
} itc_wide;

ITC_VECTOR_INLINE itc_vector itc_splat(int32_t value) { return vdupq_n_s32(value); }

ITC_VECTOR_INLINE itc_vector itc_min_lanes(itc_vector a, itc_vector b) { return vminq_s32(a, b); }

ITC_VECTOR_INLINE itc_vector itc_max_lanes(itc_vector a, itc_vector b) { return vmaxq_s32(a, b); }

ITC_VECTOR_INLINE itc_vector itc_clamp_bytes(itc_vector v, int32_t min, int32_t max) {
  if (min > INT8_MIN) v = (itc_vector)vmaxq_s8((int8x16_t)v, vdupq_n_s8((int8_t)min));
  return max < INT8_MAX ? (itc_vector)vminq_s8((int8x16_t)v, vdupq_n_s8((int8_t)max)) : v;
}

/* GCC takes the intrinsics that load and store wider elements to touch only the first, and only as that type. So memory
 * is reached through these types, or between fences. */
typedef int8_t __attribute__((vector_size(16), may_alias, aligned(1))) itc_any_bytes;
#define ITC_FENCE() __asm__ volatile("" ::: "memory")

ITC_VECTOR_INLINE itc_vector itc_load_whole(const void* from, int32_t size) {
  itc_vector v;
  if (size == 4) return (itc_vector) * (const itc_any_bytes*)from;
  if (size == 1) __asm__("vldrb.s32 %q0, [%1]" : "=w"(v) : "l"(from), "m"(*(const char (*)[4])from));
  if (size != 1) __asm__("vldrh.s32 %q0, [%1]" : "=w"(v) : "l"(from), "m"(*(const char (*)[8])from));
  return v;
}

ITC_VECTOR_INLINE void itc_store_whole(void* to, int32_t size, itc_vector v) {
  if (size == 4) *(itc_any_bytes*)to = (itc_any_bytes)v;
  if (size == 1) __asm__("vstrb.32 %q1, [%2]" : "=m"(*(char (*)[4])to) : "w"(v), "l"(to));
  if (size == 2) __asm__("vstrh.32 %q1, [%2]" : "=m"(*(char (*)[8])to) : "w"(v), "l"(to));
}

ITC_VECTOR_INLINE itc_vector itc_load_first_bytes(const void* from, int32_t count) {
  ITC_FENCE();
  const int8x16_t bytes = vldrbq_z_s8((const int8_t*)from, vctp8q((uint32_t)count));
  ITC_FENCE();
  return (itc_vector)bytes;
}

ITC_VECTOR_INLINE void itc_store_first_bytes(void* to, itc_vector v, int32_t count) {
  ITC_FENCE();
  vstrbq_p_s8((int8_t*)to, (int8x16_t)v, vctp8q((uint32_t)count));
  ITC_FENCE();
}

ITC_VECTOR_INLINE itc_wide itc_splat_wide(uint64_t value) {
  const itc_wide v = {vdupq_n_u32((uint32_t)value), (itc_vector)vdupq_n_u32((uint32_t)(value >> 32))};
  return v;
}

/* The vectors are constants. */
ITC_VECTOR_INLINE itc_wide itc_wide_at(const void* vectors, int32_t index) {
  const int32x4x2_t words = vld2q_s32((const int32_t*)vectors + 4 * index);
  const itc_wide v = {(uint32x4_t)words.val[0], words.val[1]};
  return v;
}

/* sum + (a * b << shift) */
ITC_VECTOR_INLINE itc_wide itc_add_product(itc_wide sum, itc_vector a, itc_vector b, int32_t shift) {
  uint32x4_t low = vmulq_u32((uint32x4_t)a, (uint32x4_t)b), high = (uint32x4_t)vmulhq_s32(a, b);
  if (shift > 0) {
    high = high << shift | low >> (32 - shift);
    low <<= shift;
  }
  sum.high = (itc_vector)((uint32x4_t)sum.high + high + (vhaddq_u32(sum.low, low) >> 31));
  sum.low += low;
  return sum;
}

/* v >> shift, which must fit 32 bits. */
ITC_VECTOR_INLINE itc_vector itc_narrow(itc_wide v, int32_t shift) {
  if (shift >= 32) return v.high >> (shift - 32);
  return vshlq_r_s32(v.high, 32 - shift) | (itc_vector)(v.low >> shift);
}

ITC_VECTOR_INLINE itc_wide itc_rounding(int32_t shift) { return itc_splat_wide(((uint64_t)1 << shift) >> 1); }

/* round_shift(a * b, shift), which must fit 32 bits. */
ITC_VECTOR_INLINE itc_vector itc_scale(itc_vector a, itc_vector b, int32_t shift) {
  if (shift > 32) return vrshlq_n_s32(vmulhq_s32(a, b), 32 - shift);
  return shift == 32 ? vrmulhq_s32(a, b) : itc_narrow(itc_add_product(itc_rounding(shift), a, b, 0), shift);
}

/* Helium narrows to every other lane, so the bytes are put in order through memory. */
ITC_VECTOR_INLINE itc_vector itc_pack(const itc_vector v[4], int32_t halve, int32_t addend) {
  itc_vector bytes;
  ITC_UNROLLED for (int32_t i = 0; i < 4; ++i) {
    const itc_vector value = halve ? vhaddq_n_s32(v[i], addend) : v[i];
    itc_store_whole((char*)&bytes + 4 * i, 1, vminq_s32(vmaxq_s32(value, itc_splat(INT8_MIN)), itc_splat(INT8_MAX)));
  }
  return bytes;
}

/* Tables are constants. */
ITC_VECTOR_INLINE itc_vector itc_lookup(const int32_t* table, itc_vector index) {
  return vldrwq_gather_shifted_offset_s32(table, (uint32x4_t)index);
}

ITC_VECTOR_INLINE itc_vector itc_gather_pairs(const int16_t* table, itc_vector index) {
  const uint32x4_t first = vldrhq_gather_shifted_offset_u32((const uint16_t*)table, (uint32x4_t)index);
  return (itc_vector)vsliq_n_u32(first, vldrhq_gather_shifted_offset_u32((const uint16_t*)table + 1, (uint32x4_t)index),
                                 16);
}

ITC_VECTOR_INLINE itc_vector itc_lookup_bytes(const int8_t* table, itc_vector index) {
  return (itc_vector)vldrbq_gather_offset_s8(table, (uint8x16_t)index);
}

#endif
