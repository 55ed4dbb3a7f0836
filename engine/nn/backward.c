/* The gradient of a layer's sources. Each destination has two messages: one for its neighbours and one for
 * itself. A source adds up those that it gets, so sums need no atomics and keep their order. */
#include "engine/base/workers.h"
#include "engine/device/cpu.h"
#include "engine/nn/gpu.h"
#include "engine/nn/operands.h"

enum { TILE_ROWS = 256, FOR_NEIGHBOURS = 0, FOR_ITSELF, KINDS };

typedef struct backward_pass {
  ge_edges block;
  const float *gradient;
  int64_t dst_count, outputs, step;
  float *weights;            /* [KINDS][outputs][step] */
  float *messages;           /* [KINDS][dst_count][step] */
  int32_t *starts, *senders; /* of each source's neighbours */
  float *sources, scale;
} backward_pass;

static void transpose(const ge_array *weight, int64_t step, float *out) {
  const float *values = weight->data;
  int64_t inputs = weight->shape[0], outputs = weight->shape[1];
  memset(out, 0, (size_t)(outputs * step) * sizeof *out);
  for (int64_t input = 0; input < inputs; input++) {
    for (int64_t output = 0; output < outputs; output++)
      out[output * step + input] = values[input * outputs + output];
  }
}

static void reverse_block(const backward_pass *job, int64_t source_count) {
  const int32_t *indptr = job->block.indptr, *indices = job->block.indices;
  int32_t *starts = memset(job->starts, 0, (size_t)(source_count + 1) * sizeof *starts);
  for (int64_t e = 0; e < indptr[job->dst_count]; e++)
    starts[indices[e]]++;
  for (int64_t source = 0; source < source_count; source++)
    starts[source + 1] += starts[source];
  for (int64_t dst = job->dst_count - 1; dst >= 0; dst--) {
    for (int64_t e = indptr[dst]; e < indptr[dst + 1]; e++)
      job->senders[--starts[indices[e]]] = (int32_t)dst;
  }
}

static ge_status write_messages(void *context, int64_t start, int64_t stop) {
  const backward_pass *job = context;
  for (int64_t kind = 0; kind < KINDS; kind++) {
    float *messages = job->messages + (kind * job->dst_count + start) * job->step;
    memset(messages, 0, (size_t)((stop - start) * job->step) * sizeof *messages);
    for (int64_t first = 0; first < job->outputs; first += GE_PANEL_ROWS) {
      ge_factors factors = {job->gradient + start * job->outputs + first, stop - start, job->outputs, 1};
      ge_panel panel = {job->weights + (kind * job->outputs + first) * job->step,
                        (int)GE_MIN(job->outputs - first, GE_PANEL_ROWS), job->block.width, job->step};
      ge_cpu()->add_sparse_product(factors, panel, messages);
    }
    for (int64_t dst = start; kind == FOR_NEIGHBOURS && dst < stop; dst++, messages += job->step) {
      float share = 1.0f / (float)GE_MAX(job->block.indptr[dst + 1] - job->block.indptr[dst], 1);
      for (int64_t i = 0; i < job->block.width; i++)
        messages[i] *= share;
    }
  }
  return GE_OK;
}

static ge_status read_messages(void *context, int64_t start, int64_t stop) {
  const backward_pass *job = context;
  ge_messages messages = {.edges = {job->starts, job->senders, job->block.width},
                          .rows = job->messages,
                          .own_rows = job->messages + FOR_ITSELF * job->dst_count * job->step,
                          .own_count = job->dst_count,
                          .step = job->step};
  ge_cpu()->receive(messages, start, stop, job->scale, job->sources);
  return GE_OK;
}

static ge_status lay_out(backward_pass *job, ge_layer_input input, ge_scratch *scratch) {
  int64_t floats = KINDS * (job->outputs + job->dst_count) * job->step, starts = input.sources->shape[0] + 1;
  GE_TRY(ge_scratch_reserve(scratch, (size_t)floats * sizeof(float) +
                                         (size_t)(starts + input.indices->shape[0]) * sizeof(int32_t)));
  job->weights = scratch->data;
  job->messages = job->weights + KINDS * job->outputs * job->step;
  job->starts = (int32_t *)(job->weights + floats);
  job->senders = job->starts + starts;
  return GE_OK;
}

ge_status ge_layer_backward(ge_layer layer, ge_layer_input input, const ge_array *gradient, double dropout,
                            ge_scratch *scratch) {
  GE_TRY(ge_expect_layer(layer, input.sources, gradient));
  int64_t source_count = input.sources->shape[0], width = input.sources->shape[1];
  if (gradient->shape[0] > source_count)
    return ge_fail(GE_BAD_VALUE, "a block's destinations must be among its sources");
  GE_TRY(ge_expect_block(input, gradient->shape[0]));
  if (ge_gpu_of(gradient))
    return ge_gpu_layer_backward(layer, input, gradient, dropout);
  backward_pass job = {.block = {input.indptr->data, input.indices->data, width},
                       .gradient = gradient->data,
                       .dst_count = gradient->shape[0],
                       .outputs = gradient->shape[1],
                       .step = ge_panel_step(width),
                       .sources = input.sources->data,
                       .scale = ge_dropout_scale(dropout)};
  GE_TRY(lay_out(&job, input, scratch));
  transpose(layer.neighbor, job.step, job.weights + FOR_NEIGHBOURS * job.outputs * job.step);
  transpose(layer.root, job.step, job.weights + FOR_ITSELF * job.outputs * job.step);
  reverse_block(&job, source_count);
  GE_TRY(ge_parallel_for(job.dst_count, TILE_ROWS, write_messages, &job));
  return ge_parallel_for(source_count, TILE_ROWS, read_messages, &job);
}
