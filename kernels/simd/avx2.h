#ifndef ITC_SIMD_AVX2_H
#define ITC_SIMD_AVX2_H

/* The vector layer for AVX2. See layer.h. Products are taken at 16 bits, since the 8-bit instruction saturates. */

#include <immintrin.h>

#include "kernels/simd/layer.h"

#define ITC_TARGET __attribute__((target("avx2")))
#define ITC_VECTOR_BYTES 32
#define ITC_DEPTH 2
#define ITC_ACTIVATION_OFFSET 0
#define ITC_TILE_VECTORS 2
#define ITC_WIDE_SLOT(lane) ((lane) % 2 * 4 + (lane) / 2)

typedef int32_t itc_vector __attribute__((vector_size(32)));
typedef uint64_t itc_half_wide __attribute__((vector_size(32)));
typedef struct {
  itc_half_wide first, second;
} itc_wide;

ITC_VECTOR_INLINE itc_vector itc_splat(int32_t value) { return (itc_vector)_mm256_set1_epi32(value); }

ITC_VECTOR_INLINE itc_vector itc_min_lanes(itc_vector a, itc_vector b) {
  return (itc_vector)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

ITC_VECTOR_INLINE itc_vector itc_max_lanes(itc_vector a, itc_vector b) {
  return (itc_vector)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

ITC_VECTOR_INLINE itc_vector itc_clamp_bytes(itc_vector v, int32_t min, int32_t max) {
  if (min > INT8_MIN) v = (itc_vector)_mm256_max_epi8((__m256i)v, _mm256_set1_epi8((char)min));
  return max < INT8_MAX ? (itc_vector)_mm256_min_epi8((__m256i)v, _mm256_set1_epi8((char)max)) : v;
}

ITC_VECTOR_INLINE itc_vector itc_load_whole(const void* from, int32_t size) {
  if (size == 1) return (itc_vector)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i*)from));
  if (size == 2) return (itc_vector)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i*)from));
  return (itc_vector)_mm256_loadu_si256((const __m256i*)from);
}

ITC_VECTOR_INLINE void itc_store_whole(void* to, int32_t size, itc_vector v) {
  const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v), _mm256_extracti128_si256((__m256i)v, 1));
  if (size == 1) _mm_storel_epi64((__m128i*)to, _mm_packs_epi16(halves, halves));
  if (size == 2) _mm_storeu_si128((__m128i*)to, halves);
  if (size == 4) _mm256_storeu_si256((__m256i*)to, (__m256i)v);
}

ITC_VECTOR_INLINE itc_wide itc_multiply_wide(itc_vector a, itc_vector b) {
  const itc_wide product = {
      (itc_half_wide)_mm256_mul_epi32((__m256i)a, (__m256i)b),
      (itc_half_wide)_mm256_mul_epi32((__m256i)((itc_half_wide)a >> 32), (__m256i)((itc_half_wide)b >> 32))};
  return product;
}

ITC_VECTOR_INLINE itc_vector itc_wide_bits(itc_wide v, int32_t shift) {
  return (itc_vector)_mm256_blend_epi32((__m256i)(v.first >> shift), (__m256i)(v.second << (32 - shift)), 0xAA);
}

ITC_VECTOR_INLINE itc_vector itc_multiply_high(itc_vector v, itc_vector m) {
  return itc_wide_bits(itc_multiply_wide(v, m), 32);
}

/* These two are assembly, so that no compiler gathers the products first and runs out of registers. */
ITC_VECTOR_INLINE itc_vector itc_multiply_short(itc_vector v, itc_vector m) {
  itc_vector low;
  __asm__("vpmulhuw %2, %0, %1\n\tvpmaddwd %3, %0, %0\n\tvpaddd %1, %0, %0"
          : "+&x"(v), "=&x"(low)
          : "xm"(m), "xm"(m << 16));
  return v;
}

ITC_VECTOR_INLINE itc_vector itc_dot(itc_vector sum, itc_vector x, itc_vector w, int32_t pairs_fit) {
  itc_vector products;
  (void)pairs_fit;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=x"(products) : "x"(x), "x"(w));
  return sum;
}

ITC_VECTOR_INLINE itc_vector itc_pack(const itc_vector v[4], int32_t halve, int32_t addend) {
  __m256i low = _mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]);
  __m256i high = _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]);
  if (halve) {
    low = _mm256_srai_epi16(_mm256_adds_epi16(low, _mm256_set1_epi16((short)addend)), 1);
    high = _mm256_srai_epi16(_mm256_adds_epi16(high, _mm256_set1_epi16((short)addend)), 1);
  }
  return (itc_vector)_mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high),
                                                 _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

ITC_VECTOR_INLINE void itc_store_quarter(void* to, itc_vector v, int32_t index, int32_t count) {
  const uint64_t quarter = ((itc_half_wide)v)[index];
  if (count >= 8) {
    __builtin_memcpy(to, &quarter, 8);
  } else {
    itc_store_low_bytes(to, quarter, count);
  }
}

ITC_VECTOR_INLINE itc_vector itc_pack_halves(itc_vector a, itc_vector b, int32_t min, int32_t max) {
  __m256i halves = _mm256_packs_epi32((__m256i)a, (__m256i)b);
  if (min > INT16_MIN) halves = _mm256_max_epi16(halves, _mm256_set1_epi16((int16_t)min));
  if (max < INT16_MAX) halves = _mm256_min_epi16(halves, _mm256_set1_epi16((int16_t)max));
  return (itc_vector)_mm256_permute4x64_epi64(halves, 0xD8);
}

ITC_VECTOR_INLINE itc_vector itc_split(itc_vector a, itc_vector b, int32_t high) {
  const __m256i mask = _mm256_set1_epi16(255);
  const __m256i packed = high ? _mm256_packus_epi16(_mm256_srli_epi16((__m256i)a, 8), _mm256_srli_epi16((__m256i)b, 8))
                              : _mm256_packus_epi16((__m256i)a & mask, (__m256i)b & mask);
  return (itc_vector)_mm256_permute4x64_epi64(packed, 0xD8);
}

/* Separate loads: the gather instruction is no faster on many cores. */
ITC_VECTOR_INLINE itc_vector itc_lookup(const int32_t* table, itc_vector index) {
  itc_vector found = index;
  ITC_UNROLLED for (int32_t i = 0; i < 8; ++i) found[i] = table[index[i]];
  return found;
}

ITC_VECTOR_INLINE itc_vector itc_gather_pairs(const int16_t* table, itc_vector index) {
  itc_vector found = index;
  ITC_UNROLLED for (int32_t i = 0; i < 8; ++i) found[i] = *(const itc_unaligned_i32*)(table + index[i]);
  return found;
}

/* A shuffle gives 0 for an index with its top bit set, as all outside the current 16 entries are made to have. */
ITC_VECTOR_INLINE itc_vector itc_lookup_bytes(const int8_t* table, itc_vector index) {
  __m256i found = _mm256_setzero_si256(), rest = (__m256i)index;
  ITC_UNROLLED for (int32_t i = 0; i < 16; ++i) {
    const __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)(table + 16 * i)));
    found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70)));
    rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
  }
  return (itc_vector)found;
}

ITC_VECTOR_INLINE void itc_store_staged(void* to, itc_vector bytes) {
  _mm256_storeu_si256((__m256i*)to, _mm256_cvtepi8_epi16(_mm256_castsi256_si128((__m256i)bytes)));
  _mm256_storeu_si256((__m256i*)to + 1, _mm256_cvtepi8_epi16(_mm256_extracti128_si256((__m256i)bytes, 1)));
}

ITC_VECTOR_INLINE void itc_interleave(const itc_vector rows[4], itc_vector lanes[4]) {
  const __m256i low = _mm256_unpacklo_epi8((__m256i)rows[0], (__m256i)rows[1]);
  const __m256i high = _mm256_unpackhi_epi8((__m256i)rows[0], (__m256i)rows[1]);
  lanes[0] = (itc_vector)_mm256_cvtepi8_epi16(_mm256_castsi256_si128(low));
  lanes[1] = (itc_vector)_mm256_cvtepi8_epi16(_mm256_castsi256_si128(high));
  lanes[2] = (itc_vector)_mm256_cvtepi8_epi16(_mm256_extracti128_si256(low, 1));
  lanes[3] = (itc_vector)_mm256_cvtepi8_epi16(_mm256_extracti128_si256(high, 1));
}

ITC_VECTOR_INLINE void itc_interleave_halves(itc_vector a, itc_vector b, itc_vector lanes[2]) {
  const __m256i low = _mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
  const __m256i high = _mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
  lanes[0] = (itc_vector)_mm256_permute2x128_si256(low, high, 0x20);
  lanes[1] = (itc_vector)_mm256_permute2x128_si256(low, high, 0x31);
}

ITC_VECTOR_INLINE itc_vector itc_broadcast(const void* lane) { return itc_splat(*(const itc_unaligned_i32*)lane); }

ITC_VECTOR_INLINE itc_vector itc_operand(const void* lanes) { return itc_load_whole(lanes, 4); }

ITC_VECTOR_INLINE itc_vector itc_weights(const void* lanes, int32_t bits) {
  if (bits == 16) return itc_operand(lanes);
  if (bits == 8) return (itc_vector)_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i*)lanes));
  const __m128i twice = _mm_broadcastq_epi64(_mm_loadl_epi64((const __m128i*)lanes));
  return (itc_vector)_mm256_cvtepi8_epi16(_mm_sllv_epi64(twice, _mm_set_epi64x(0, 4)) & _mm_set1_epi8(~15));
}

#endif
