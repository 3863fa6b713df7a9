#ifndef ITC_SIMD_LAYER_H
#define ITC_SIMD_LAYER_H

/* The kernels of this folder are written once, over a vector layer that must be included before them: avx512.h,
 * avx2.h or neon.h. Besides the operators of GNU C's vector types, a layer supplies:
 *
 *   itc_vector                   ITC_LANES lanes of 32 bits, which also serve as ITC_VECTOR_BYTES bytes
 *   itc_wide                     the same lanes at 64 bits, wrapping; lane i is element ITC_WIDE_SLOT(i) of the pair
 *   itc_splat, itc_min_lanes, itc_max_lanes, itc_clamp_bytes
 *   itc_load_whole, itc_store_whole    lanes from and to elements of 1, 2 or 4 bytes; stored values must fit
 *   itc_multiply_wide            the full signed products
 *   itc_wide_bits                bits `shift` to `shift + 31` of each wide lane, for a shift of at most 32
 *   itc_multiply_high            (v * m) >> 32, for m from 0
 *   itc_multiply_short           (v * m) >> 16, for m from 0 to 32767
 *   itc_pack                     four vectors to bytes, saturating; with `halve`, of (v + addend) >> 1
 *   itc_store_quarter            the bytes that came from one of those four
 *   itc_pack_halves              two vectors to 16-bit elements, clamped
 *   itc_split                    the high or the low bytes of the 16-bit elements of two vectors
 *   itc_lookup, itc_lookup_bytes, itc_gather_pairs    reads of 256 lanes, of 256 bytes, of two adjacent int16
 *
 * and for products, where a lane holds ITC_DEPTH signed bytes, and activations have ITC_ACTIVATION_OFFSET added:
 *
 *   itc_store_staged             a vector of bytes as lanes, in order
 *   itc_interleave               ITC_DEPTH vectors of bytes as four of lanes, each with one byte of each
 *   itc_interleave_halves        at a depth of 2, the same for two vectors of 16-bit elements, as two of lanes
 *   itc_broadcast, itc_operand   one lane for all, or a vector of lanes, in the form that itc_dot takes
 *   itc_weights                  likewise, from weights stored in `bits` each. Those of 4 bits come out times 16;
 *                                the first half of a vector is in the low nibbles
 *   itc_dot                      adds each lane's products to a sum, wrapping */

#include "kernels/portable/scalar.h"

/* Without optimization nothing would fold, and inlining would only multiply the code. */
#ifdef __OPTIMIZE__
#define ITC_VECTOR_INLINE ITC_INLINE ITC_TARGET
#else
#define ITC_VECTOR_INLINE ITC_KERNEL ITC_TARGET
#endif

/* Generated code has constant parameters and inlines everything. The interpreter compiles the larger parts once. */
#ifdef ITC_VARIABLE_PARAMS
#define ITC_SHARED static __attribute__((noinline)) ITC_TARGET
#else
#define ITC_SHARED ITC_VECTOR_INLINE
#endif

/* A generated file needs no compiler options: its layers ask for the instruction set themselves. */
#undef ITC_SPECIALIZED
#define ITC_SPECIALIZED static __attribute__((noinline, flatten)) ITC_TARGET

#define ITC_LANES (ITC_VECTOR_BYTES / 4)

/* For a loop with a constant bound, whose arrays must become registers. */
#define ITC_UNROLLED _Pragma("GCC unroll 32")

typedef int32_t __attribute__((may_alias, aligned(1))) itc_unaligned_i32;

/* Stores fewer than 8 bytes. */
ITC_INLINE void itc_store_low_bytes(void* to, uint64_t bytes, int32_t count) {
  for (int32_t i = 0; i < (count & 7); ++i, bytes >>= 8) ((uint8_t*)to)[i] = (uint8_t)bytes;
}

#endif
