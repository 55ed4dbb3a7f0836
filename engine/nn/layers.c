#include <inttypes.h>

#include "engine/base/workers.h"
#include "engine/device/cpu.h"
#include "engine/nn/gpu.h"

enum { PIECE = 1 << 16 }; /* elements */

ge_status ge_expect_matrix(const ge_array *array, int64_t rows, int64_t columns, const char *what) {
  if (array->dtype != GE_F32 || array->dims != 2 || array->shape[0] > INT32_MAX ||
      array->shape[1] > INT32_MAX || array->shape[1] == 0)
    return ge_fail(GE_BAD_VALUE, "%s must be an f32 matrix, not %s", what, ge_array_label(array).text);
  rows = rows < 0 ? array->shape[0] : rows;
  columns = columns < 0 ? array->shape[1] : columns;
  if (array->shape[0] != rows || array->shape[1] != columns)
    return ge_fail(GE_BAD_VALUE, "%s must be f32[%" PRId64 ", %" PRId64 "], not %s", what, rows, columns,
                   ge_array_label(array).text);
  return GE_OK;
}

typedef struct passing {
  ge_edges edges;
  int64_t dst_count;
  float *sources, *destinations;
} passing;

static ge_status prepare_passing(const ge_array *sources, const ge_array *destinations,
                                 const ge_array *indptr, const ge_array *indices, passing *job) {
  if (indptr->dtype != GE_I32 || indices->dtype != GE_I32 || indptr->dims != 1 || indices->dims != 1 ||
      indptr->shape[0] == 0)
    return ge_fail(GE_BAD_VALUE, "a block's indptr and indices must be vectors of i32");
  GE_TRY(ge_expect_matrix(sources, -1, -1, "the rows of a block's sources"));
  GE_TRY(ge_expect_matrix(destinations, indptr->shape[0] - 1, sources->shape[1],
                          "the rows of its destinations"));
  GE_TRY(ge_expect_same_device(sources, destinations));
  GE_TRY(ge_expect_same_device(sources, indptr));
  GE_TRY(ge_expect_same_device(sources, indices));
  *job = (passing){{indptr->data, indices->data, sources->shape[1]},
                   destinations->shape[0],
                   sources->data,
                   destinations->data};
  if (ge_gpu_of(sources))
    return GE_OK;
  bool bad = job->edges.indptr[0] != 0 || job->edges.indptr[job->dst_count] != indices->shape[0];
  for (int64_t dst = 0; dst < job->dst_count; dst++)
    bad |= job->edges.indptr[dst] > job->edges.indptr[dst + 1];
  for (int64_t e = 0; e < indices->shape[0]; e++)
    bad |= (uint32_t)job->edges.indices[e] >= (uint32_t)sources->shape[0];
  return bad ? ge_fail(GE_BAD_VALUE, "the block does not fit %s", ge_array_label(sources).text) : GE_OK;
}

static ge_status mean_piece(void *context, int64_t start, int64_t stop) {
  const passing *job = context;
  ge_cpu()->mean(job->edges, job->sources, start, stop, job->destinations);
  return GE_OK;
}

ge_status ge_mean(const ge_array *means, const ge_array *rows, const ge_array *indptr,
                  const ge_array *indices) {
  passing job;
  GE_TRY(prepare_passing(rows, means, indptr, indices, &job));
  if (ge_gpu_of(rows))
    return ge_gpu_mean(rows, means, indptr, indices, false);
  return ge_parallel_for(job.dst_count, PIECE / job.edges.width + 1, mean_piece, &job);
}

static ge_status mean_backward_piece(void *context, int64_t start, int64_t stop) {
  const passing *job = context;
  memset(job->sources + start * job->edges.width, 0,
         (size_t)((stop - start) * job->edges.width) * sizeof(float));
  ge_cpu()->mean_backward(job->edges, job->dst_count, job->destinations, start, stop, job->sources);
  return GE_OK;
}

/* Each thread owns a range of sources and reads every edge, so sums need no atomics and keep their order. */
ge_status ge_mean_backward(const ge_array *row_gradient, const ge_array *mean_gradient,
                           const ge_array *indptr, const ge_array *indices) {
  passing job;
  GE_TRY(prepare_passing(row_gradient, mean_gradient, indptr, indices, &job));
  if (ge_gpu_of(row_gradient))
    return ge_gpu_mean(row_gradient, mean_gradient, indptr, indices, true);
  int64_t sources = row_gradient->shape[0],
          share = sources / (2 * (int64_t)ge_workers_count(ge_workers_shared()));
  return ge_parallel_for(sources, GE_MAX(share, PIECE / job.edges.width) + 1, mean_backward_piece, &job);
}

typedef struct broadcast {
  float *rows, *row;
  int64_t width, grain;
} broadcast;

static ge_status fill_piece(void *context, int64_t start, int64_t stop) {
  const broadcast *job = context;
  for (int64_t i = start; i < stop; i++)
    memcpy(job->rows + i * job->width, job->row, (size_t)job->width * sizeof(float));
  return GE_OK;
}

ge_status ge_fill_rows(const ge_array *out, const ge_array *bias) {
  GE_TRY(ge_expect_matrix(out, -1, -1, "a layer's output"));
  GE_TRY(ge_expect_matrix(bias, 1, out->shape[1], "its bias"));
  GE_TRY(ge_expect_same_device(out, bias));
  if (ge_gpu_of(out))
    return ge_gpu_fill_rows(out, bias);
  broadcast job = {out->data, bias->data, out->shape[1], PIECE / out->shape[1] + 1};
  return ge_parallel_for(out->shape[0], job.grain, fill_piece, &job);
}

static ge_status sum_piece(void *context, int64_t start, int64_t stop) {
  const broadcast *job = context;
  float *restrict sum = job->row + start / job->grain * job->width;
  for (int64_t i = start; i < stop; i++) {
    for (int64_t k = 0; k < job->width; k++)
      sum[k] += job->rows[i * job->width + k];
  }
  return GE_OK;
}

ge_status ge_sum_rows(const ge_array *bias_gradient, const ge_array *gradient) {
  enum { PARTS = 32 };
  GE_TRY(ge_expect_matrix(gradient, -1, -1, "a layer's gradient"));
  int64_t rows = gradient->shape[0], width = gradient->shape[1],
          grain = GE_MAX(rows / PARTS, PIECE / width) + 1;
  GE_TRY(ge_expect_matrix(bias_gradient, 1, width, "the gradient of its bias"));
  GE_TRY(ge_expect_same_device(gradient, bias_gradient));
  if (ge_gpu_of(gradient))
    return ge_gpu_sum_rows(bias_gradient, gradient);
  float *parts = ge_allocate((size_t)(PARTS * width) * sizeof *parts);
  if (!parts)
    return GE_NO_MEMORY;
  ge_status status =
      ge_parallel_for(rows, grain, sum_piece, &(broadcast){gradient->data, parts, width, grain});
  memset(bias_gradient->data, 0, ge_array_bytes(bias_gradient));
  sum_piece(&(broadcast){parts, bias_gradient->data, width, PARTS}, 0, PARTS);
  ge_free(parts);
  return status;
}

typedef struct activation {
  float *values;
  const float *activated;
  uint16_t threshold;
  ge_stream stream;
} activation;

/* Dropout compares 16 random bits with this, and scales by the probability that really results. */
static uint16_t threshold_for(double dropout) { return (uint16_t)GE_MIN(dropout * 65536 + 0.5, 65535); }

static float scale_for(uint16_t threshold) { return 65536.0f / (float)(65536 - threshold); }

static ge_status activate_piece(void *context, int64_t start, int64_t stop) {
  enum { RUN = 4096 };
  const activation *job = context;
  union {
    uint32_t words[RUN / 2];
    uint16_t halves[RUN];
  } noise = {{0}};
  for (; start < stop; start += RUN) {
    if (job->threshold > 0)
      ge_cpu()->random_words(job->stream, (uint32_t)(start / RUN), RUN / 8, noise.words);
    ge_cpu()->activate(job->values + start, GE_MIN(stop - start, RUN), noise.halves, job->threshold,
                       scale_for(job->threshold));
  }
  return GE_OK;
}

ge_status ge_activate(const ge_array *values, double dropout, ge_stream stream) {
  GE_TRY(ge_expect_matrix(values, -1, -1, "a layer's output"));
  activation job = {.values = values->data, .threshold = threshold_for(dropout), .stream = stream};
  if (ge_gpu_of(values))
    return ge_gpu_activate(values, NULL, stream, job.threshold, scale_for(job.threshold));
  return ge_parallel_for(ge_array_count(values), PIECE, activate_piece, &job);
}

static ge_status activate_backward_piece(void *context, int64_t start, int64_t stop) {
  const activation *job = context;
  ge_cpu()->activate_backward(job->values + start, job->activated + start, stop - start,
                              scale_for(job->threshold));
  return GE_OK;
}

ge_status ge_activate_backward(const ge_array *gradient, const ge_array *activated, double dropout) {
  GE_TRY(ge_expect_matrix(activated, -1, -1, "a layer's output"));
  GE_TRY(ge_expect_matrix(gradient, activated->shape[0], activated->shape[1], "its gradient"));
  activation job = {
      .values = gradient->data, .activated = activated->data, .threshold = threshold_for(dropout)};
  GE_TRY(ge_expect_same_device(gradient, activated));
  if (ge_gpu_of(gradient))
    return ge_gpu_activate(gradient, activated, job.stream, job.threshold, scale_for(job.threshold));
  return ge_parallel_for(ge_array_count(gradient), PIECE, activate_backward_piece, &job);
}
