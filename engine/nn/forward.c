/* A layer's forward pass. A tile of rows goes through every step while it is in the cache. */
#include "engine/base/workers.h"
#include "engine/device/cpu.h"
#include "engine/nn/blas.h"
#include "engine/nn/gpu.h"
#include "engine/nn/operands.h"

enum { TILE_ROWS = 512 };

typedef struct forward_pass {
  ge_layer layer;
  ge_edges edges;
  const float *sources, *own;
  float *means, *out;
  const ge_activation *activation;
} forward_pass;

/* Each run of values has a position of its own in the generator. */
static void activate(const ge_activation *activation, float *values, int64_t start, int64_t stop) {
  enum { RUN = 4096 };
  uint16_t threshold = ge_dropout_threshold(activation->dropout);
  union {
    uint32_t words[RUN / 2];
    uint16_t halves[RUN];
  } noise = {{0}};
  for (int64_t count; start < stop; start += count) {
    count = GE_MIN(stop - start, RUN - start % RUN);
    if (threshold > 0)
      ge_cpu()->random_words(activation->stream, (uint32_t)(start / RUN), RUN / 8, noise.words);
    ge_cpu()->activate(values + start, count, noise.halves + start % RUN, threshold,
                       ge_dropout_scale(activation->dropout));
  }
}

static ge_status run_tile(void *context, int64_t start, int64_t stop) {
  const forward_pass *job = context;
  int64_t inputs = job->edges.width, outputs = job->layer.bias->shape[1];
  float *out = job->out + start * outputs;
  ge_cpu()->mean(job->edges, job->sources, start, stop, job->means);
  for (int64_t row = 0; row < stop - start; row++)
    memcpy(out + row * outputs, job->layer.bias->data, (size_t)outputs * sizeof *out);
  ge_blas_add_product(out, job->own + start * inputs, job->layer.root->data, stop - start, inputs, outputs);
  ge_blas_add_product(out, job->means + start * inputs, job->layer.neighbor->data, stop - start, inputs,
                      outputs);
  if (job->activation)
    activate(job->activation, job->out, start * outputs, stop * outputs);
  return GE_OK;
}

ge_status ge_layer_forward(ge_layer layer, ge_layer_input input, ge_layer_rows rows,
                           const ge_activation *activation) {
  GE_TRY(ge_expect_layer(layer, input.sources, rows.out));
  int64_t dst_count = rows.out->shape[0], width = input.sources->shape[1];
  GE_TRY(ge_expect_beside(rows.out, rows.own, dst_count, width, "the rows of its destinations"));
  GE_TRY(ge_expect_beside(rows.out, rows.means, dst_count, width, "the means of their neighbours"));
  GE_TRY(ge_expect_block(input, dst_count));
  if (ge_gpu_of(rows.out))
    return ge_gpu_layer_forward(layer, input, rows, activation);
  GE_TRY(ge_blas_load());
  forward_pass job = {.layer = layer,
                      .edges = {input.indptr->data, input.indices->data, width},
                      .sources = input.sources->data,
                      .own = rows.own->data,
                      .means = rows.means->data,
                      .out = rows.out->data,
                      .activation = activation};
  return ge_parallel_for(dst_count, TILE_ROWS, run_tile, &job);
}
