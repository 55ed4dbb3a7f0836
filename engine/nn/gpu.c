#include "engine/nn/gpu.h"

#define RUN(gpu, name, threads, arguments)                                                                   \
  GE_LAUNCH(gpu, GE_COMPUTING, name, ge_gpu_blocks(gpu, threads), arguments)

static void *use(const ge_array *array) { return ge_use(array, GE_COMPUTING); }
static ge_route route_of(const ge_array *array) {
  return (ge_route){.gpu = ge_gpu_of(array), .queue = GE_COMPUTING};
}

static ge_status clear(const ge_array *array) {
  return GE_ON(ge_gpu_of(array), fill, GE_COMPUTING, use(array), 0, ge_array_bytes(array));
}

ge_status ge_gpu_matmul(const ge_array *out, const ge_array *a, const ge_array *b, ge_product form,
                        bool add) {
  ge_gpu_product product = {use(a),
                            use(b),
                            use(out),
                            (int)out->shape[0],
                            (int)out->shape[1],
                            (int)a->shape[form != GE_AT_B],
                            form == GE_AT_B,
                            form == GE_A_BT,
                            add};
  if (product.rows == 0 || product.depth == 0)
    return add ? GE_OK : clear(out);
  return GE_ON(ge_gpu_of(out), multiply, &product);
}

ge_status ge_gpu_mean(const ge_array *sources, const ge_array *destinations, const ge_array *indptr,
                      const ge_array *indices, bool backward) {
  ge_gpu *gpu = ge_gpu_of(sources);
  ge_mean_arguments a = {use(indptr),       use(indices),           use(sources),
                         use(destinations), destinations->shape[0], sources->shape[1]};
  if (!backward)
    return RUN(gpu, mean, a.dst_count * GE_MAX(a.width / 4, GE_WARP), a);
  GE_TRY(clear(sources));
  return RUN(gpu, mean_backward, a.dst_count * GE_WARP, a);
}

ge_status ge_gpu_fill_rows(const ge_array *out, const ge_array *bias) {
  ge_matrix_arguments a = {use(out), use(bias), out->shape[0], out->shape[1], 0};
  return RUN(ge_gpu_of(out), fill_rows, a.count * GE_WARP, a);
}

/* Two passes and no atomics, so the sums do not vary from run to run. */
ge_status ge_gpu_sum_rows(const ge_array *sums, const ge_array *rows) {
  enum { ROWS_A_PART = 64, MOST_PARTS = 512 };
  ge_gpu *gpu = ge_gpu_of(rows);
  int64_t parts = GE_MIN(rows->shape[0] / ROWS_A_PART + 1, MOST_PARTS), width = rows->shape[1];
  ge_array partial = {0};
  GE_TRY(ge_gpu_rows_new(route_of(rows), GE_PASSING, rows, GE_F32, parts, &partial));
  ge_matrix_arguments first = {use(rows), partial.data, rows->shape[0], width, parts};
  ge_matrix_arguments second = {partial.data, use(sums), parts, width, 1};
  ge_status status = RUN(gpu, sum_rows, parts * width, first);
  if (status == GE_OK)
    status = RUN(gpu, sum_rows, width, second);
  ge_array_release(&partial);
  return status;
}

ge_status ge_gpu_activate(const ge_array *values, const ge_array *activated, ge_stream stream,
                          uint16_t threshold, float scale) {
  ge_activation_arguments a = {
      use(values), activated ? use(activated) : NULL, ge_array_count(values), stream, threshold, scale};
  ge_gpu *gpu = ge_gpu_of(values);
  return activated ? RUN(gpu, activate_backward, a.count, a) : RUN(gpu, activate, a.count / 8, a);
}

static ge_status queue_loss(const ge_array *logits, const ge_array *labels, const ge_array *totals) {
  ge_loss_arguments a = {use(logits),      use(labels),      totals->data,
                         logits->shape[0], logits->shape[1], (ge_element)labels->dtype};
  GE_TRY(clear(totals));
  GE_TRY(RUN(ge_gpu_of(logits), count_labels, a.rows, a));
  return RUN(ge_gpu_of(logits), cross_entropy, a.rows * GE_WARP, a);
}

ge_status ge_gpu_cross_entropy(const ge_array *logits, const ge_array *labels, ge_loss_totals *totals) {
  ge_array on_gpu = {0}, on_host = {0};
  GE_TRY(ge_gpu_vector_new(route_of(logits), GE_PASSING, GE_U8, sizeof *totals, &on_gpu));
  ge_status status = queue_loss(logits, labels, &on_gpu);
  if (status == GE_OK)
    status = ge_gpu_download(GE_COMPUTING, &on_gpu, &on_host);
  if (status == GE_OK)
    *totals = *(const ge_loss_totals *)on_host.data;
  ge_array_release(&on_host);
  ge_array_release(&on_gpu);
  return status;
}

ge_status ge_gpu_adam_step(const ge_array *const state[4], float rate, float correction, float decay) {
  ge_adam_arguments a = {use(state[0]), use(state[1]), use(state[2]), use(state[3]), ge_array_count(state[0]),
                         rate,          correction,    decay};
  return RUN(ge_gpu_of(state[0]), adam, a.count, a);
}
