/* The trainer's loops over f32 rows, written for the compiler to vectorise. */
#pragma once

#include "kernels/cpu/copy.h"

static inline void add_scaled(float *restrict sum, const float *restrict row, float scale, int64_t width) {
  for (int64_t k = 0; k < width; k++)
    sum[k] += scale * row[k];
}

static void mean(ge_edges edges, const float *rows, int64_t start, int64_t stop, float *means) {
  enum { AHEAD = 6 };
  size_t row_bytes = (size_t)edges.width * sizeof(float);
  int64_t end = edges.indptr[stop];
  for (int64_t dst = start; dst < stop; dst++) {
    float *sum = memset(means + dst * edges.width, 0, row_bytes);
    int64_t first = edges.indptr[dst], last = edges.indptr[dst + 1];
    for (int64_t e = first; e < last; e++) {
      if (e + AHEAD < end)
        prefetch_row((const char *)(rows + edges.indices[e + AHEAD] * edges.width), row_bytes);
      add_scaled(sum, rows + edges.indices[e] * edges.width, 1.0f / (float)(last - first), edges.width);
    }
  }
}

static void mean_backward(ge_edges edges, int64_t dst_count, const float *mean_gradient, int64_t start,
                          int64_t stop, float *row_gradient) {
  for (int64_t dst = 0; dst < dst_count; dst++) {
    int64_t first = edges.indptr[dst], last = edges.indptr[dst + 1];
    for (int64_t e = first; e < last; e++) {
      int64_t source = edges.indices[e];
      if (source >= start && source < stop)
        add_scaled(row_gradient + source * edges.width, mean_gradient + dst * edges.width,
                   1.0f / (float)(last - first), edges.width);
    }
  }
}

/* Selecting with a mask lets these loops vectorise. A NaN passes, so that the loss shows it. */
static inline float kept_if(bool keep, float value) {
  return ge_float_of_bits(ge_bits_of_float(value) & (0 - (uint32_t)keep));
}

static void activate(float *values, int64_t count, const uint16_t *noise, uint16_t threshold, float scale) {
  for (int64_t i = 0; i < count; i++)
    values[i] = kept_if(!(values[i] <= 0) & (noise[i] >= threshold), values[i] * scale);
}

static void activate_backward(float *gradient, const float *activated, int64_t count, float scale) {
  for (int64_t i = 0; i < count; i++)
    gradient[i] = kept_if(activated[i] != 0, gradient[i] * scale);
}
