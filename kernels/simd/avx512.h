#ifndef ITC_SIMD_AVX512_H
#define ITC_SIMD_AVX512_H

/* The vector layer for AVX-512 with VNNI. See layer.h. */

#include "kernels/simd/layer.h"

/* `itc-quant verify` brings its own intrinsics to a processor without AVX-512. */
#ifdef ITC_EMULATED_AVX512
#define ITC_TARGET
#define ITC_ACCUMULATE(name, sum, a, b) \
  sum = (itc_vector)_mm512_##name##_epi32((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#else
#include <immintrin.h>
#define ITC_TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
/* Assembly, because GCC copies an intrinsic's accumulator on every turn of a loop. */
#define ITC_ACCUMULATE(name, sum, a, b) __asm__("vp" #name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#endif

#define ITC_VECTOR_BYTES 64
#define ITC_DEPTH 4
#define ITC_ACTIVATION_OFFSET 128
#define ITC_TILE_VECTORS 4
#define ITC_WIDE_SLOT(lane) ((lane) % 2 * 8 + (lane) / 2)
#define ITC_HAS_MASKS

typedef int32_t itc_vector __attribute__((vector_size(64)));
typedef uint64_t itc_half_wide __attribute__((vector_size(64)));
typedef struct {
  itc_half_wide first, second;
} itc_wide;

ITC_VECTOR_INLINE itc_vector itc_splat(int32_t value) { return (itc_vector)_mm512_set1_epi32(value); }

ITC_VECTOR_INLINE itc_vector itc_min_lanes(itc_vector a, itc_vector b) {
  return (itc_vector)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

ITC_VECTOR_INLINE itc_vector itc_max_lanes(itc_vector a, itc_vector b) {
  return (itc_vector)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

ITC_VECTOR_INLINE itc_vector itc_clamp_bytes(itc_vector v, int32_t min, int32_t max) {
  if (min > INT8_MIN) v = (itc_vector)_mm512_max_epi8((__m512i)v, _mm512_set1_epi8((char)min));
  return max < INT8_MAX ? (itc_vector)_mm512_min_epi8((__m512i)v, _mm512_set1_epi8((char)max)) : v;
}

ITC_VECTOR_INLINE itc_vector itc_load_whole(const void* from, int32_t size) {
  if (size == 1) return (itc_vector)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i*)from));
  if (size == 2) return (itc_vector)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i*)from));
  return (itc_vector)_mm512_loadu_si512(from);
}

ITC_VECTOR_INLINE void itc_store_whole(void* to, int32_t size, itc_vector v) {
  if (size == 1) _mm_storeu_si128((__m128i*)to, _mm512_cvtepi32_epi8((__m512i)v));
  if (size == 2) _mm256_storeu_si256((__m256i*)to, _mm512_cvtepi32_epi16((__m512i)v));
  if (size == 4) _mm512_storeu_si512(to, (__m512i)v);
}

ITC_VECTOR_INLINE itc_vector itc_load_first_bytes(const void* from, int32_t count) {
  return (itc_vector)_mm512_maskz_loadu_epi8(((uint64_t)1 << (count & 63)) - 1, from);
}

ITC_VECTOR_INLINE void itc_store_first_bytes(void* to, itc_vector v, int32_t count) {
  _mm512_mask_storeu_epi8(to, ((uint64_t)1 << (count & 63)) - 1, (__m512i)v);
}

ITC_VECTOR_INLINE itc_wide itc_multiply_wide(itc_vector a, itc_vector b) {
  const itc_wide product = {
      (itc_half_wide)_mm512_mul_epi32((__m512i)a, (__m512i)b),
      (itc_half_wide)_mm512_mul_epi32((__m512i)((itc_half_wide)a >> 32), (__m512i)((itc_half_wide)b >> 32))};
  return product;
}

ITC_VECTOR_INLINE itc_vector itc_wide_bits(itc_wide v, int32_t shift) {
  if (shift == 32)
    return (itc_vector)_mm512_mask_shuffle_epi32((__m512i)v.second, 0x5555, (__m512i)v.first, _MM_PERM_DDBB);
  return (itc_vector)_mm512_mask_blend_epi32(0xAAAA, (__m512i)(v.first >> shift), (__m512i)(v.second << (32 - shift)));
}

ITC_VECTOR_INLINE itc_vector itc_multiply_high(itc_vector v, itc_vector m) {
  return itc_wide_bits(itc_multiply_wide(v, m), 32);
}

ITC_VECTOR_INLINE itc_vector itc_multiply_short(itc_vector v, itc_vector m) {
  itc_vector sum = (itc_vector)_mm512_mulhi_epu16((__m512i)v, (__m512i)m);
  ITC_ACCUMULATE(dpwssd, sum, v, m << 16);
  return sum;
}

ITC_VECTOR_INLINE itc_vector itc_dot(itc_vector sum, itc_vector x, itc_vector w, int32_t pairs_fit) {
  (void)pairs_fit;
  ITC_ACCUMULATE(dpbusd, sum, x, w);
  return sum;
}

/* Packing and unpacking work within 128-bit blocks, which transposing the lanes as a 4 x 4 matrix makes up for. */
ITC_VECTOR_INLINE __m512i itc_transpose_lanes(__m512i v) {
  return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), v);
}

ITC_VECTOR_INLINE itc_vector itc_pack(const itc_vector v[4], int32_t halve, int32_t addend) {
  __m512i low = _mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]);
  __m512i high = _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]);
  if (halve) {
    low = _mm512_srai_epi16(_mm512_adds_epi16(low, _mm512_set1_epi16((short)addend)), 1);
    high = _mm512_srai_epi16(_mm512_adds_epi16(high, _mm512_set1_epi16((short)addend)), 1);
  }
  return (itc_vector)itc_transpose_lanes(_mm512_packs_epi16(low, high));
}

ITC_VECTOR_INLINE void itc_store_quarter(void* to, itc_vector v, int32_t index, int32_t count) {
  const __m128i quarter = index == 0   ? _mm512_castsi512_si128((__m512i)v)
                          : index == 1 ? _mm512_extracti32x4_epi32((__m512i)v, 1)
                          : index == 2 ? _mm512_extracti32x4_epi32((__m512i)v, 2)
                                       : _mm512_extracti32x4_epi32((__m512i)v, 3);
  if (count >= 16) {
    _mm_storeu_si128((__m128i*)to, quarter);
  } else {
    _mm_mask_storeu_epi8(to, (__mmask16)((1U << (count & 15)) - 1), quarter);
  }
}

ITC_VECTOR_INLINE itc_vector itc_pack_halves(itc_vector a, itc_vector b, int32_t min, int32_t max) {
  __m512i halves = _mm512_packs_epi32((__m512i)a, (__m512i)b);
  if (min > INT16_MIN) halves = _mm512_max_epi16(halves, _mm512_set1_epi16((int16_t)min));
  if (max < INT16_MAX) halves = _mm512_min_epi16(halves, _mm512_set1_epi16((int16_t)max));
  return (itc_vector)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), halves);
}

ITC_VECTOR_INLINE itc_vector itc_split(itc_vector a, itc_vector b, int32_t high) {
  const __m512i mask = _mm512_set1_epi16(255);
  const __m512i packed = high ? _mm512_packus_epi16(_mm512_srli_epi16((__m512i)a, 8), _mm512_srli_epi16((__m512i)b, 8))
                              : _mm512_packus_epi16((__m512i)a & mask, (__m512i)b & mask);
  return (itc_vector)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
}

/* Permutations and blends, which are several times faster than a gather. */
ITC_VECTOR_INLINE itc_vector itc_lookup(const int32_t* table, itc_vector index) {
  __m512i parts[8];
  ITC_UNROLLED for (int32_t i = 0; i < 8; ++i) {
    parts[i] = _mm512_permutex2var_epi32(_mm512_loadu_si512(table + 32 * i), (__m512i)index,
                                         _mm512_loadu_si512(table + 32 * i + 16));
  }
  ITC_UNROLLED for (int32_t bit = 0; bit < 3; ++bit) {
    const __mmask16 is_set = _mm512_test_epi32_mask((__m512i)index, _mm512_set1_epi32(32 << bit));
    ITC_UNROLLED for (int32_t i = 0; i < 4; ++i) {
      if (i < 4 >> bit) parts[i] = _mm512_mask_blend_epi32(is_set, parts[2 * i], parts[2 * i + 1]);
    }
  }
  return (itc_vector)parts[0];
}

/* The entry for the low byte of each 16-bit element, in that byte. The table is read as 128 pairs. */
ITC_VECTOR_INLINE __m512i itc_lookup_low_bytes(const int8_t* table, __m512i index) {
  const __m512i pair = _mm512_srli_epi16(index, 1);
  const __m512i found = _mm512_mask_blend_epi16(
      _mm512_test_epi16_mask(index, _mm512_set1_epi16(128)),
      _mm512_permutex2var_epi16(_mm512_loadu_si512(table), pair, _mm512_loadu_si512(table + 64)),
      _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128), pair, _mm512_loadu_si512(table + 192)));
  return _mm512_mask_srli_epi16(found, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)), found, 8);
}

ITC_VECTOR_INLINE itc_vector itc_lookup_bytes(const int8_t* table, itc_vector index) {
  const __m512i odd = _mm512_slli_epi16(itc_lookup_low_bytes(table, _mm512_srli_epi16((__m512i)index, 8)), 8);
  return (itc_vector)_mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAAU, itc_lookup_low_bytes(table, (__m512i)index), odd);
}

ITC_VECTOR_INLINE itc_vector itc_gather_pairs(const int16_t* table, itc_vector index) {
  return (itc_vector)_mm512_i32gather_epi32((__m512i)index, table, 2);
}

ITC_VECTOR_INLINE void itc_store_staged(void* to, itc_vector bytes) { _mm512_storeu_si512(to, (__m512i)bytes); }

ITC_VECTOR_INLINE void itc_interleave(const itc_vector rows[4], itc_vector lanes[4]) {
  const __m512i a = itc_transpose_lanes((__m512i)rows[0]), b = itc_transpose_lanes((__m512i)rows[1]);
  const __m512i c = itc_transpose_lanes((__m512i)rows[2]), d = itc_transpose_lanes((__m512i)rows[3]);
  lanes[0] = (itc_vector)_mm512_unpacklo_epi16(_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d));
  lanes[1] = (itc_vector)_mm512_unpackhi_epi16(_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d));
  lanes[2] = (itc_vector)_mm512_unpacklo_epi16(_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d));
  lanes[3] = (itc_vector)_mm512_unpackhi_epi16(_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d));
}

ITC_VECTOR_INLINE itc_vector itc_broadcast(const void* lane) { return itc_splat(*(const itc_unaligned_i32*)lane); }

ITC_VECTOR_INLINE itc_vector itc_operand(const void* lanes) { return itc_load_whole(lanes, 4); }

ITC_VECTOR_INLINE itc_vector itc_weights(const void* lanes, int32_t bits) {
  if (bits != 4) return itc_operand(lanes);
  const __m512i twice = _mm512_broadcast_i64x4(_mm256_loadu_si256((const __m256i*)lanes));
  return (itc_vector)_mm512_mask_slli_epi32(twice, 0xFF, twice, 4) & ~0x0F0F0F0F;
}

#endif
