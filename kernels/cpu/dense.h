/* The trainer's loops over f32 rows, written for the compiler to vectorise. */
#pragma once

#include "kernels/cpu/copy.h"
#include "kernels/cpu/vector.h"

enum { SUM_VECTORS = 4, SUM_FLOATS = SUM_VECTORS * VECTOR_FLOATS };

/* Adds up the listed rows, which are `step` apart, and scales the sum. Adding in memory instead would wait
 * for each line of `out` to arrive. */
static inline void sum_listed(const float *rows, int64_t step, const int32_t *list, int64_t count,
                              int64_t width, float scale, float *out) {
  for (int64_t k = 0; width < SUM_FLOATS && k < width; k++) {
    float sum = 0;
    for (int64_t i = 0; i < count; i++)
      sum += rows[list[i] * step + k];
    out[k] = scale * sum;
  }
  for (int64_t next = 0; width >= SUM_FLOATS && next < width; next += SUM_FLOATS) {
    int64_t first = next + SUM_FLOATS < width ? next : width - SUM_FLOATS; /* the last strip may overlap */
    vector sums[SUM_VECTORS] = {0};
    for (int64_t i = 0; i < count; i++) {
      UNROLLED
      for (int k = 0; k < SUM_VECTORS; k++)
        sums[k] += ((const vector *)(rows + list[i] * step + first))[k];
    }
    UNROLLED
    for (int k = 0; k < SUM_VECTORS; k++)
      ((vector *)(out + first))[k] = scale * sums[k];
  }
}

static void mean(ge_edges edges, const float *rows, int64_t start, int64_t stop, float *means) {
  enum { AHEAD = 8 };
  int64_t fetched = edges.indptr[start], end = edges.indptr[stop];
  for (int64_t dst = start; dst < stop; dst++) {
    int64_t first = edges.indptr[dst], count = edges.indptr[dst + 1] - first;
    for (; fetched < end && fetched < first + count + AHEAD; fetched++)
      prefetch_row((const char *)(rows + edges.indices[fetched] * edges.width),
                   (size_t)edges.width * sizeof *rows);
    sum_listed(rows, edges.width, edges.indices + first, count, edges.width, count ? 1.0f / (float)count : 0,
               means + dst * edges.width);
  }
}

static inline void add_scaled(float *restrict sum, const float *restrict row, float scale, int64_t width) {
  for (int64_t k = 0; k < width; k++)
    sum[k] += scale * row[k];
}

/* Selecting with a mask lets these loops vectorise. A NaN passes, so that the loss shows it. */
static inline float kept_if(bool keep, float value) {
  return ge_float_of_bits(ge_bits_of_float(value) & (0 - (uint32_t)keep));
}

static void activate(float *values, int64_t count, const uint16_t *noise, uint16_t threshold, float scale) {
  for (int64_t i = 0; i < count; i++)
    values[i] = kept_if(!(values[i] <= 0) & (noise[i] >= threshold), values[i] * scale);
}

static void receive(ge_messages messages, int64_t start, int64_t stop, float scale, float *sources) {
  enum { AHEAD = 3, COLUMNS = 256 };
  ge_edges edges = messages.edges;
  int64_t end = edges.indptr[stop];
  for (int64_t source = start; source < stop; source++) {
    for (int64_t first = 0; first < edges.width; first += COLUMNS) {
      int64_t count = edges.width - first < COLUMNS ? edges.width - first : COLUMNS;
      float sum[COLUMNS], *values = sources + source * edges.width + first;
      memset(sum, 0, (size_t)count * sizeof *sum);
      if (source < messages.own_count)
        add_scaled(sum, messages.own_rows + source * messages.step + first, scale, count);
      for (int64_t e = edges.indptr[source]; e < edges.indptr[source + 1]; e++) {
        if (e + AHEAD < end)
          prefetch_row((const char *)(messages.rows + edges.indices[e + AHEAD] * messages.step + first),
                       (size_t)count * sizeof *sum);
        add_scaled(sum, messages.rows + edges.indices[e] * messages.step + first, scale, count);
      }
      for (int64_t k = 0; k < count; k++)
        values[k] = kept_if(values[k] != 0, sum[k]);
    }
  }
}
