/* The trainer's operations on a GPU, for operands whose types, shapes and devices have been checked. Only the
 * loss waits. */
#pragma once

#include "engine/array/gpu.h"
#include "engine/nn/nn.h"

ge_status ge_gpu_matmul(const ge_array *out, const ge_array *a, const ge_array *b, ge_product form, bool add);
/* The block must be one that a sampler made for these rows: its contents are not checked. */
ge_status ge_gpu_mean(const ge_array *sources, const ge_array *destinations, const ge_array *indptr,
                      const ge_array *indices, bool backward);
ge_status ge_gpu_fill_rows(const ge_array *out, const ge_array *bias);
ge_status ge_gpu_sum_rows(const ge_array *sums, const ge_array *rows);
/* With `activated`, the backward pass. */
ge_status ge_gpu_activate(const ge_array *values, const ge_array *activated, ge_stream stream,
                          uint16_t threshold, float scale);
ge_status ge_gpu_cross_entropy(const ge_array *logits, const ge_array *labels, ge_loss_totals *totals);
ge_status ge_gpu_adam_step(const ge_array *const state[4], float rate, float correction, float decay);
