/* The generator, eight counters at a time where AVX2 is on. */
#pragma once

#include "kernels/cpu/kernels.h"

#ifdef __AVX2__
#include <immintrin.h>

enum { LANES = 8 };

static inline __m256i splat(uint32_t value) { return _mm256_set1_epi32((int)value); }

static inline void multiply_lanes(__m256i a, __m256i b, __m256i *high, __m256i *low) {
  __m256i even = _mm256_mul_epu32(a, b);
  __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
  *high = _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xAA);
  *low = _mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xAA);
}

static inline void philox_lanes(ge_stream stream, __m256i positions, __m256i blocks, __m256i words[4]) {
  __m256i a = positions, b = blocks, c = splat(stream.counter[0]), d = splat(stream.counter[1]);
  for (int round = 0; round < GE_PHILOX_ROUNDS; round++) {
    __m256i first_high, first_low, second_high, second_low;
    multiply_lanes(a, splat(GE_PHILOX_MULTIPLIER_0), &first_high, &first_low);
    multiply_lanes(c, splat(GE_PHILOX_MULTIPLIER_1), &second_high, &second_low);
    a = second_high ^ b ^ splat(stream.key[0]);
    b = second_low;
    c = first_high ^ d ^ splat(stream.key[1]);
    d = first_low;
    stream.key[0] += GE_PHILOX_KEY_STEP_0;
    stream.key[1] += GE_PHILOX_KEY_STEP_1;
  }
  words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}
#endif

static void random_words(ge_stream stream, uint32_t position, int64_t blocks, uint32_t *words) {
  int64_t block = 0;
#ifdef __AVX2__
  /* In this order of lanes, transposing each half of the registers puts the blocks in sequence. */
  const __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
  for (; block + LANES <= blocks; block += LANES) {
    __m256i w[4], *out = (__m256i *)(words + 4 * block);
    philox_lanes(stream, splat(position), _mm256_add_epi32(splat((uint32_t)block), order), w);
    __m256i low01 = _mm256_unpacklo_epi32(w[0], w[1]), low23 = _mm256_unpacklo_epi32(w[2], w[3]);
    __m256i high01 = _mm256_unpackhi_epi32(w[0], w[1]), high23 = _mm256_unpackhi_epi32(w[2], w[3]);
    _mm256_storeu_si256(out, _mm256_unpacklo_epi64(low01, low23));
    _mm256_storeu_si256(out + 1, _mm256_unpackhi_epi64(low01, low23));
    _mm256_storeu_si256(out + 2, _mm256_unpacklo_epi64(high01, high23));
    _mm256_storeu_si256(out + 3, _mm256_unpackhi_epi64(high01, high23));
  }
#endif
  for (; block < blocks; block++) {
    ge_words drawn = ge_philox(stream, position, (uint32_t)block);
    memcpy(words + 4 * block, &drawn, sizeof drawn);
  }
}
