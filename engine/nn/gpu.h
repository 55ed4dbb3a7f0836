/* The trainer's operations on a GPU, for operands whose types, shapes and devices have been checked. Only the
 * loss waits. */
#pragma once

#include "engine/array/gpu.h"
#include "engine/nn/nn.h"

ge_status ge_gpu_layer_forward(ge_layer layer, ge_layer_input input, ge_layer_rows rows,
                               const ge_activation *activation);
ge_status ge_gpu_layer_gradients(ge_layer result, ge_layer_rows rows);
/* Replaces the sources with their gradient, even for the first layer. */
ge_status ge_gpu_layer_backward(ge_layer layer, ge_layer_input input, const ge_array *gradient,
                                ge_layer_below below);
ge_status ge_gpu_cross_entropy(const ge_array *logits, const ge_array *labels, ge_loss_totals *totals);
ge_status ge_gpu_adam_step(const ge_array *const state[4], float rate, float correction, float decay);
