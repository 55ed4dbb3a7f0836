/* A layer's forward pass. A tile of rows goes through every step while it is in the cache. */
#include "engine/base/workers.h"
#include "engine/device/cpu.h"
#include "engine/nn/blas.h"
#include "engine/nn/dropout.h"
#include "engine/nn/gpu.h"
#include "engine/nn/operands.h"

enum { TILE_ROWS = 512 };

typedef struct forward_pass {
  ge_layer layer;
  ge_edges edges;
  const float *sources, *own;
  float *means, *out;
  int64_t outputs;
  uint8_t *marks; /* NULL without an activation */
  float scale;
  void (*kept_product)(const ge_kept_tile *tile);
  const float *columns; /* of the weights, for that kernel */
} forward_pass;

static ge_status compute_all(void *context, int64_t start, int64_t stop) {
  const forward_pass *job = context;
  int64_t inputs = job->edges.width, outputs = job->outputs;
  float *out = job->out + start * outputs;
  ge_cpu()->mean(job->edges, job->sources, start, stop, job->means);
  for (int64_t row = 0; row < stop - start; row++)
    memcpy(out + row * outputs, job->layer.bias->data, (size_t)outputs * sizeof *out);
  ge_blas_add_product(out, job->own + start * inputs, job->layer.root->data, stop - start, inputs, outputs);
  ge_blas_add_product(out, job->means + start * inputs, job->layer.neighbor->data, stop - start, inputs,
                      outputs);
  if (job->marks)
    ge_cpu()->activate(out, stop - start, outputs, job->marks + start * ge_marks_a_row(outputs), job->scale);
  return GE_OK;
}

static ge_status compute_kept(void *context, int64_t start, int64_t stop) {
  const forward_pass *job = context;
  int64_t inputs = job->edges.width, outputs = job->outputs;
  ge_cpu()->mean(job->edges, job->sources, start, stop, job->means);
  for (int64_t first = 0; first < outputs; first += GE_KEPT_COLUMNS) {
    ge_kept_tile tile = {.rows = (int)(stop - start),
                         .columns = (int)GE_MIN(outputs - first, GE_KEPT_COLUMNS),
                         .width = inputs,
                         .outputs = outputs,
                         .own = job->own + start * inputs,
                         .means = job->means + start * inputs,
                         .weights = job->columns + first * ge_panel_step(2 * inputs),
                         .bias = (const float *)job->layer.bias->data + first,
                         .marks = job->marks + start * ge_marks_a_row(outputs) + first / 8,
                         .scale = job->scale,
                         .out = job->out + start * outputs + first};
    job->kept_product(&tile);
  }
  return GE_OK;
}

/* BLAS does all the outputs sooner if most are kept, or if it has wider vectors. Naming the path overrides
 * the latter, so that any machine can test this one. */
static bool skipping_pays(const ge_activation *activation) {
  return ge_dropout_threshold(activation->dropout) >= GE_DROP_HALF &&
         (ge_cpu_is_chosen() || !ge_cpu_has_avx512());
}

static ge_status lay_out_columns(forward_pass *job, ge_scratch *scratch) {
  int64_t step = ge_panel_step(2 * job->edges.width);
  size_t bytes = (size_t)(job->outputs * step) * sizeof(float);
  GE_TRY(ge_scratch_reserve(scratch, bytes));
  float *columns = memset(scratch->data, 0, bytes);
  ge_transpose_weight(job->layer.root, step, columns);
  ge_transpose_weight(job->layer.neighbor, step, columns + job->edges.width);
  job->columns = columns;
  return GE_OK;
}

ge_status ge_layer_forward(ge_layer layer, ge_layer_input input, ge_layer_rows rows,
                           const ge_activation *activation, ge_scratch *scratch) {
  GE_TRY(ge_expect_layer(layer, input.sources, rows.out));
  GE_TRY(ge_expect_layer_rows(layer, rows));
  int64_t dst_count = rows.out->shape[0];
  GE_TRY(ge_expect_block(input, dst_count));
  GE_TRY(activation ? ge_expect_marks(activation->marks, rows.out) : GE_OK);
  if (ge_gpu_of(rows.out))
    return ge_gpu_layer_forward(layer, input, rows, activation);
  GE_TRY(ge_blas_load());
  forward_pass job = {.layer = layer,
                      .edges = {input.indptr->data, input.indices->data, input.sources->shape[1]},
                      .sources = input.sources->data,
                      .own = rows.own->data,
                      .means = rows.means->data,
                      .out = rows.out->data,
                      .outputs = rows.out->shape[1],
                      .kept_product = ge_cpu()->kept_product};
  if (activation) {
    job.marks = activation->marks->data;
    job.scale = ge_dropout_scale(activation->dropout);
    GE_TRY(ge_draw_marks(activation));
  }
  if (!activation || !job.kept_product || !skipping_pays(activation))
    return ge_parallel_for(dst_count, TILE_ROWS, compute_all, &job);
  GE_TRY(lay_out_columns(&job, scratch));
  return ge_parallel_for(dst_count, GE_KEPT_ROWS, compute_kept, &job);
}
