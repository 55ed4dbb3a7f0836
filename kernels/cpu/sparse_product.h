/* The product of a matrix that is mostly zeros with a dense panel. A strip of the panel stays in the nearest
 * cache, and a strip of sums in registers. */
#pragma once

#include "kernels/cpu/vector.h"

/* Enough sums to hide the latency of an addition, and a strip of 18 KiB. */
enum { MOST_VECTORS = 9, ROWS_AT_ONCE = 256 };

static inline uint64_t nonzeros_of(const float *values, int count) {
  uint64_t nonzeros = 0;
  int k = 0;
#ifdef __AVX2__
  for (; k + LANES <= count; k += LANES) {
    __m256 differs = _mm256_cmp_ps(_mm256_loadu_ps(values + k), _mm256_setzero_ps(), _CMP_NEQ_UQ);
    nonzeros |= (uint64_t)_mm256_movemask_ps(differs) << k;
  }
#endif
  for (; k < count; k++)
    nonzeros |= (uint64_t)(values[k] != 0) << k;
  return nonzeros;
}

/* Sets a bit for each factor that is not zero. */
static void find_nonzeros(ge_factors factors, int depth, uint64_t *nonzeros) {
  if (factors.step == 1) {
    for (int64_t row = 0; row < factors.rows; row++)
      nonzeros[row] = nonzeros_of(factors.values + row * factors.row_step, depth);
    return;
  }
  uint32_t halves[2][ROWS_AT_ONCE] = {{0}};
  for (int k = 0; k < depth; k++) {
    const float *values = factors.values + k * factors.step;
    for (int64_t row = 0; row < factors.rows; row++)
      halves[k / 32][row] |= (0 - (uint32_t)(values[row] != 0)) & 1u << k % 32;
  }
  for (int64_t row = 0; row < factors.rows; row++)
    nonzeros[row] = (uint64_t)halves[1][row] << 32 | halves[0][row];
}

ALWAYS_INLINE void add_strip(ge_factors factors, const uint64_t *nonzeros, ge_panel strip, float *out,
                             int vectors) {
  for (int64_t row = 0; row < factors.rows; row++, out += strip.step) {
    const float *values = factors.values + row * factors.row_step;
    vector sums[MOST_VECTORS];
    UNROLLED
    for (int i = 0; i < vectors; i++)
      sums[i] = ((const vector *)out)[i];
    for (uint64_t left = nonzeros[row]; left; left &= left - 1) {
      int64_t k = __builtin_ctzll(left);
      vector factor = in_every_lane(values[k * factors.step]);
      const vector *terms = (const vector *)(strip.values + k * strip.step);
      UNROLLED
      for (int i = 0; i < vectors; i++)
        sums[i] = multiply_add(factor, terms[i], sums[i]);
    }
    UNROLLED
    for (int i = 0; i < vectors; i++)
      ((vector *)out)[i] = sums[i];
  }
}

/* The number of vectors must be a constant for the sums to stay in registers. */
#define STRIP_OF(count)                                                                                      \
  case count:                                                                                                \
    add_strip(factors, nonzeros, strip, out, count);                                                         \
    break

static void add_any_strip(ge_factors factors, const uint64_t *nonzeros, ge_panel strip, float *out,
                          int vectors) {
  switch (vectors) {
    STRIP_OF(1);
    STRIP_OF(2);
    STRIP_OF(3);
    STRIP_OF(4);
    STRIP_OF(5);
    STRIP_OF(6);
    STRIP_OF(7);
    STRIP_OF(8);
    STRIP_OF(9);
  }
}

static void add_sparse_product(ge_factors factors, ge_panel panel, float *out) {
  int64_t vectors = (panel.width + VECTOR_FLOATS - 1) / VECTOR_FLOATS;
  int64_t strips = (vectors + MOST_VECTORS - 1) / MOST_VECTORS;
  for (int64_t row = 0; row < factors.rows; row += ROWS_AT_ONCE) {
    ge_factors some = factors;
    some.values += row * factors.row_step;
    some.rows = factors.rows - row < ROWS_AT_ONCE ? factors.rows - row : ROWS_AT_ONCE;
    uint64_t nonzeros[ROWS_AT_ONCE];
    find_nonzeros(some, panel.rows, nonzeros);
    for (int64_t i = 0; i < strips; i++) {
      int64_t first = vectors * i / strips, stop = vectors * (i + 1) / strips;
      ge_panel strip = panel;
      strip.values += first * VECTOR_FLOATS;
      add_any_strip(some, nonzeros, strip, out + row * panel.step + first * VECTOR_FLOATS,
                    (int)(stop - first));
    }
  }
}
