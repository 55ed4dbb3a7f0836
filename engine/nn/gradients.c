/* The gradients of a layer's weights. ReLU and dropout leave most of the output's gradient zero, so the
 * products skip its zeros, which BLAS cannot. */
#include "engine/base/workers.h"
#include "engine/device/cpu.h"
#include "engine/nn/gpu.h"
#include "engine/nn/operands.h"

/* The result is small and its inputs long, so each part of the rows gives a sum of its own. */
enum { MOST_PARTS = 16, LEAST_PART = 512 };

/* An input is a destination's row, the mean of its neighbours', and a one for the bias. A part holds a panel
 * of inputs, and then a row of sums for each output. */
typedef struct gradient_pass {
  const float *own, *means, *gradient;
  int64_t width, outputs, step, part_rows, part_count;
  float *parts;
  ge_layer result;
} gradient_pass;

static float *panel_of(const gradient_pass *job, int64_t part) {
  return job->parts + part * (GE_PANEL_ROWS + job->outputs) * job->step;
}

static float *sums_of(const gradient_pass *job, int64_t part) {
  return panel_of(job, part) + GE_PANEL_ROWS * job->step;
}

static ge_status sum_part(void *context, int64_t start, int64_t stop) {
  const gradient_pass *job = context;
  int64_t width = job->width;
  float *panel = panel_of(job, start / job->part_rows), *sums = sums_of(job, start / job->part_rows);
  memset(panel, 0, (size_t)((GE_PANEL_ROWS + job->outputs) * job->step) * sizeof *panel);
  for (; start < stop; start += GE_PANEL_ROWS) {
    int count = (int)GE_MIN(stop - start, GE_PANEL_ROWS);
    for (int64_t i = 0; i < count; i++) {
      float *input = panel + i * job->step;
      memcpy(input, job->own + (start + i) * width, (size_t)width * sizeof *input);
      memcpy(input + width, job->means + (start + i) * width, (size_t)width * sizeof *input);
      input[2 * width] = 1;
    }
    ge_factors factors = {job->gradient + start * job->outputs, job->outputs, 1, job->outputs};
    ge_cpu()->add_sparse_product(factors, (ge_panel){panel, count, 2 * width + 1, job->step}, sums);
  }
  return GE_OK;
}

static ge_status add_parts(void *context, int64_t start, int64_t stop) {
  const gradient_pass *job = context;
  float *root = job->result.root->data, *neighbor = job->result.neighbor->data,
        *bias = job->result.bias->data;
  for (int64_t output = start; output < stop; output++) {
    float *total = sums_of(job, 0) + output * job->step;
    for (int64_t part = 1; part < job->part_count; part++) {
      const float *sum = sums_of(job, part) + output * job->step;
      for (int64_t i = 0; i < job->step; i++)
        total[i] += sum[i];
    }
    for (int64_t i = 0; i < job->width; i++) {
      root[i * job->outputs + output] = total[i];
      neighbor[i * job->outputs + output] = total[job->width + i];
    }
    bias[output] = total[2 * job->width];
  }
  return GE_OK;
}

ge_status ge_layer_gradients(ge_layer result, ge_layer_rows rows, ge_scratch *scratch) {
  GE_TRY(ge_expect_layer(result, rows.own, rows.out));
  int64_t count = rows.out->shape[0], width = rows.own->shape[1];
  GE_TRY(ge_expect_matrix(rows.own, count, width, "the rows of its destinations"));
  GE_TRY(ge_expect_beside(rows.out, rows.means, count, width, "the means of their neighbours"));
  if (ge_gpu_of(rows.out))
    return ge_gpu_layer_gradients(result, rows);
  gradient_pass job = {.own = rows.own->data,
                       .means = rows.means->data,
                       .gradient = rows.out->data,
                       .width = width,
                       .outputs = rows.out->shape[1],
                       .step = ge_panel_step(2 * width + 1),
                       .part_rows = GE_MAX(count / MOST_PARTS + 1, LEAST_PART),
                       .result = result};
  job.part_count = GE_MAX((count + job.part_rows - 1) / job.part_rows, 1);
  GE_TRY(ge_scratch_reserve(scratch, (size_t)(job.part_count * (GE_PANEL_ROWS + job.outputs) * job.step) *
                                         sizeof(float)));
  job.parts = scratch->data;
  GE_TRY(count > 0 ? ge_parallel_for(count, job.part_rows, sum_part, &job) : sum_part(&job, 0, 0));
  return ge_parallel_for(job.outputs, 64, add_parts, &job);
}
