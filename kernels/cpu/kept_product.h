/* A layer's outputs where dropout keeps them, as dot products in groups of eight. It takes a load for each
 * multiplication, where BLAS needs few, and has been seen to pay only with AVX2. */
#pragma once

#include "kernels/cpu/activation.h"

#ifdef __AVX2__
/* At this depth the nearest cache holds 40 columns. Groups that start in one band of columns run together, so
 * that theirs stay in it. */
enum { MOST_DEPTH = 208, BAND = 16, BANDS = GE_KEPT_COLUMNS / BAND };

/* `columns` lists those that are kept, and `sums` is in its order. */
typedef struct kept_row {
  _Alignas(64) float inputs[MOST_DEPTH];
  float sums[GE_KEPT_COLUMNS + LANES];
  uint8_t columns[GE_KEPT_COLUMNS + LANES];
} kept_row;

typedef struct dot_group {
  uint8_t row, first;
} dot_group;

typedef struct kept_work {
  kept_row rows[GE_KEPT_ROWS];
  dot_group groups[BANDS][GE_KEPT_ROWS * BAND / LANES];
  int group_counts[BANDS];
} kept_work;

static const uint64_t EACH_BYTE = 0x0101010101010101;

/* Fills up each row's last group with the last column, whose sums nothing reads. */
static void list_kept(const ge_kept_tile *tile, kept_work *work) {
  uint64_t places[256] = {0}; /* of a mark's set bits, a byte each */
  for (unsigned mark = 1; mark < 256; mark++)
    places[mark] = places[mark & (mark - 1)] << 8 | (uint64_t)__builtin_ctz(mark);
  memset(work->group_counts, 0, sizeof work->group_counts);
  for (int r = 0; r < tile->rows; r++) {
    kept_row *row = work->rows + r;
    const uint8_t *marks = tile->marks + r * ge_marks_a_row(tile->outputs);
    int count = 0;
    for (int first = 0; first < tile->columns; first += 8) {
      unsigned mark = *marks++ & (tile->columns - first < 8 ? (1u << tile->columns % 8) - 1 : 0xFF);
      uint64_t listed = places[mark] + (uint64_t)first * EACH_BYTE;
      memcpy(row->columns + count, &listed, sizeof listed);
      count += __builtin_popcount(mark);
    }
    memset(row->columns + count, tile->columns - 1, LANES);
    memset(row->sums, 0, (size_t)(count + LANES) * sizeof *row->sums);
    for (int first = 0; first < count; first += LANES) {
      int band = row->columns[first] / BAND;
      work->groups[band][work->group_counts[band]++] = (dot_group){(uint8_t)r, (uint8_t)first};
    }
  }
}

/* Takes [start, stop) of a row's own values followed by its mean, and fills up the last vector with zeros. */
static void take_inputs(const ge_kept_tile *tile, int row, int64_t start, int64_t stop, float *inputs) {
  int64_t width = tile->width, middle = width < start ? start : width < stop ? width : stop;
  ((vector *)inputs)[(stop - start - 1) / LANES] = (vector){0};
  if (start < middle)
    memcpy(inputs, tile->own + row * width + start, (size_t)(middle - start) * sizeof *inputs);
  if (middle < stop)
    memcpy(inputs + (middle - start), tile->means + row * width + (middle - width),
           (size_t)(stop - middle) * sizeof *inputs);
}

static inline vector total_of_each_half(const vector sums[4]) {
  vector a = _mm256_unpacklo_ps(sums[0], sums[1]) + _mm256_unpackhi_ps(sums[0], sums[1]);
  vector b = _mm256_unpacklo_ps(sums[2], sums[3]) + _mm256_unpackhi_ps(sums[2], sums[3]);
  return _mm256_shuffle_ps(a, b, 0x44) + _mm256_shuffle_ps(a, b, 0xEE);
}

static inline void add_dots(kept_row *row, int first, const float *weights, int64_t step, int64_t depth) {
  const float *columns[LANES];
  vector sums[LANES] = {0};
  UNROLLED
  for (int i = 0; i < LANES; i++)
    columns[i] = weights + row->columns[first + i] * step;
  for (int64_t k = 0; k < depth; k += LANES) {
    vector inputs = *(const vector *)(row->inputs + k);
    UNROLLED
    for (int i = 0; i < LANES; i++)
      sums[i] = multiply_add(inputs, *(const vector *)(columns[i] + k), sums[i]);
  }
  vector a = total_of_each_half(sums), b = total_of_each_half(sums + 4);
  *(vector *)(row->sums + first) += _mm256_blend_ps(a, b, 0xF0) + _mm256_permute2f128_ps(a, b, 0x21);
}

/* For each bit of a mark, how many of the lower ones are set. */
static inline __m256i ranks_of(unsigned mark) {
  uint64_t ones = ((mark * EACH_BYTE & 0x8040201008040201) + 0x7F * EACH_BYTE) >> 7 & EACH_BYTE;
  return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)(ones * EACH_BYTE << 8)));
}

/* Puts each sum in its column, and activates the row. */
static void finish_row(const ge_kept_tile *tile, int row, const float *sums) {
  float *out = tile->out + row * tile->outputs, scale = tile->scale;
  const float *bias = tile->bias;
  uint8_t *mark = tile->marks + row * ge_marks_a_row(tile->outputs);
  int left = tile->columns;
  for (; left >= LANES; left -= LANES, out += LANES, bias += LANES) {
    vector spread = _mm256_permutevar8x32_ps(*(const vector *)sums, ranks_of(*mark));
    sums += __builtin_popcount(*mark);
    *(vector *)out = activate_lanes(spread + *(const vector *)bias, mark++, scale);
  }
  for (int k = 0; k < left; k++)
    out[k] = *mark >> k & 1 ? *sums++ + bias[k] : 0;
  if (left > 0)
    activate_few(out, left, mark, scale);
}

static void kept_product(const ge_kept_tile *tile) {
  kept_work work;
  list_kept(tile, &work);
  int64_t depth = 2 * tile->width, step = ge_panel_step(depth), parts = (depth - 1) / MOST_DEPTH + 1;
  int64_t part_depth = ((depth - 1) / (16 * parts) + 1) * 16; /* even parts, in whole cache lines */
  for (int64_t start = 0; start < depth; start += part_depth) {
    int64_t stop = start + part_depth < depth ? start + part_depth : depth;
    for (int row = 0; row < tile->rows; row++)
      take_inputs(tile, row, start, stop, work.rows[row].inputs);
    for (int band = 0; band < BANDS; band++) {
      for (int i = 0; i < work.group_counts[band]; i++) {
        dot_group group = work.groups[band][i];
        add_dots(work.rows + group.row, group.first, tile->weights + start, step, stop - start);
      }
    }
  }
  for (int row = 0; row < tile->rows; row++)
    finish_row(tile, row, work.rows[row].sums);
}
#define KEPT_PRODUCT kept_product
#else
#define KEPT_PRODUCT NULL
#endif
