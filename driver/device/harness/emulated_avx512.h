#ifndef ITC_EMULATED_AVX512
#define ITC_EMULATED_AVX512

/* Takes the place of immintrin.h on a processor without AVX-512, which QEMU lacks too. The intrinsics are SIMDe's, but
 * for the few below that it does not have. */

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#include <string.h>

#define __mmask16 simde__mmask16

typedef union {
  simde__m512i whole;
  simde__m256i half;
  simde__m128i quarter;
  int8_t i8[64];
  int16_t i16[32];
  uint16_t u16[32];
  int32_t i32[16];
} emulated_lanes;

/* A function whose result has `count` elements, each made by the statement. */
#define EMULATED(type, name, parameters, result, count, statement) \
  static inline type name parameters {                             \
    emulated_lanes r = {.i8 = {0}};                                \
    for (int i = 0; i < (count); ++i) statement;                   \
    return r.result;                                               \
  }
#define EMULATED_AS(member, v) ((emulated_lanes){.member = (v)})

EMULATED(simde__m512i, emulated_widen8, (simde__m128i v), whole, 16, r.i32[i] = EMULATED_AS(quarter, v).i8[i])
EMULATED(simde__m512i, emulated_widen16, (simde__m256i v), whole, 16, r.i32[i] = EMULATED_AS(half, v).i16[i])
EMULATED(simde__m128i, emulated_narrow8, (simde__m512i v), quarter, 16, r.i8[i] = (int8_t)EMULATED_AS(whole, v).i32[i])
EMULATED(simde__m256i, emulated_narrow16, (simde__m512i v), half, 16, r.i16[i] = (int16_t)EMULATED_AS(whole, v).i32[i])
EMULATED(simde__m512i, emulated_multiply_high, (simde__m512i a, simde__m512i b), whole, 32,
         r.u16[i] = (uint16_t)((uint32_t)EMULATED_AS(whole, a).u16[i] * EMULATED_AS(whole, b).u16[i] >> 16))
EMULATED(simde__m512i, emulated_shuffle, (simde__m512i v, int order), whole, 16,
         r.i32[i] = EMULATED_AS(whole, v).i32[i / 4 * 4 + (order >> i % 4 * 2 & 3)])
EMULATED(simde__m512i, emulated_gather, (simde__m512i index, const void* base, int scale), whole, 16,
         memcpy(&r.i32[i], (const char*)base + EMULATED_AS(whole, index).i32[i] * scale, 4))
EMULATED(simde__m512i, emulated_masked_load, (uint64_t mask, const void* from), whole, 64,
         r.i8[i] = mask >> i & 1 ? ((const int8_t*)from)[i] : 0)

static inline void emulated_masked_store(void* to, uint64_t mask, emulated_lanes v) {
  for (int i = 0; i < 64; ++i) {
    if (mask >> i & 1) ((int8_t*)to)[i] = v.i8[i];
  }
}

/* Later versions of SIMDe have some of them. */
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtepi32_epi16
#undef _mm512_mulhi_epu16
#undef _mm512_i32gather_epi32
#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_epi8
#undef _mm_mask_storeu_epi8
#undef _mm512_mask_shuffle_epi32
#undef _mm512_mask_slli_epi32
#undef _mm512_mask_srli_epi16
#undef _MM_PERM_DDBB

#define _mm512_cvtepi8_epi32 emulated_widen8
#define _mm512_cvtepi16_epi32 emulated_widen16
#define _mm512_cvtepi32_epi8 emulated_narrow8
#define _mm512_cvtepi32_epi16 emulated_narrow16
#define _mm512_mulhi_epu16 emulated_multiply_high
#define _mm512_i32gather_epi32 emulated_gather
#define _mm512_maskz_loadu_epi8 emulated_masked_load
#define _mm512_mask_storeu_epi8(to, mask, v) emulated_masked_store(to, mask, EMULATED_AS(whole, v))
#define _mm_mask_storeu_epi8(to, mask, v) emulated_masked_store(to, mask, EMULATED_AS(quarter, v))
#define _mm512_mask_shuffle_epi32(rest, mask, v, order) _mm512_mask_blend_epi32(mask, rest, emulated_shuffle(v, order))
#define _mm512_mask_slli_epi32(rest, mask, v, shift) _mm512_mask_blend_epi32(mask, rest, _mm512_slli_epi32(v, shift))
#define _mm512_mask_srli_epi16(rest, mask, v, shift) _mm512_mask_blend_epi16(mask, rest, _mm512_srli_epi16(v, shift))
#define _MM_PERM_DDBB 0xF5

#endif
