/* The losses and the optimiser. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/array/elements.h"
#include "engine/nn/gpu.h"
#include "engine/nn/operands.h"
#include "kernels/common/adam.h"

static int64_t label_at(const ge_array *labels, int64_t row) {
  int64_t label = 0;
  ge_read_integers(labels, row, 1, &label);
  return label;
}

/* Returns the row's loss, and leaves its gradient, divided by `labelled`, in place of the logits. */
static double softmax_loss(float *logits, int64_t classes, int64_t label, int64_t labelled) {
  float top = logits[0];
  for (int64_t k = 1; k < classes; k++)
    top = GE_MAX(top, logits[k]);
  double total = 0, margin = logits[label] - top;
  for (int64_t k = 0; k < classes; k++)
    total += logits[k] = expf(logits[k] - top);
  for (int64_t k = 0; k < classes; k++)
    logits[k] = (float)((logits[k] / total - (k == label)) / (double)labelled);
  return log(total) - margin;
}

static ge_status fail_label(int64_t label, int64_t classes) {
  return ge_fail(GE_BAD_VALUE, "label %" PRId64 " is out of range: the model has %" PRId64 " classes", label,
                 classes);
}

static ge_status cross_entropy_on_gpu(const ge_array *logits, const ge_array *labels, double *loss) {
  ge_loss_totals totals;
  GE_TRY(ge_gpu_cross_entropy(logits, labels, &totals));
  *loss = totals.loss;
  return totals.largest_label > 0 ? fail_label((int64_t)totals.largest_label, logits->shape[1]) : GE_OK;
}

ge_status ge_cross_entropy(const ge_array *logits, const ge_array *labels, double *loss) {
  GE_TRY(ge_expect_matrix(logits, -1, -1, "the logits"));
  int64_t rows = logits->shape[0], classes = logits->shape[1], labelled = 0;
  if (ge_dtype_is_float(labels->dtype) || ge_array_count(labels) != rows)
    return ge_fail(GE_BAD_VALUE, "expected %" PRId64 " integer labels, got %s", rows,
                   ge_array_label(labels).text);
  GE_TRY(ge_expect_same_device(logits, labels));
  if (ge_gpu_of(logits))
    return cross_entropy_on_gpu(logits, labels, loss);
  for (int64_t row = 0; row < rows; row++) {
    int64_t label = label_at(labels, row);
    if (label >= classes)
      return fail_label(label, classes);
    labelled += label >= 0;
  }
  *loss = 0;
  for (int64_t row = 0; row < rows; row++) {
    float *values = (float *)logits->data + row * classes;
    int64_t label = label_at(labels, row);
    if (label >= 0)
      *loss += softmax_loss(values, classes, label, labelled) / (double)labelled;
    else
      memset(values, 0, (size_t)classes * sizeof *values);
  }
  return GE_OK;
}

static ge_status check_pairs(const ge_array *pairs, const ge_array *labels, int64_t rows) {
  bool fits = pairs->dtype == GE_I32 && pairs->dims == 2 && pairs->shape[1] == 2 && labels->dtype == GE_F32 &&
              ge_array_count(labels) == pairs->shape[0];
  for (int64_t i = 0; fits && i < 2 * pairs->shape[0]; i++)
    fits = (uint32_t)((const int32_t *)pairs->data)[i] < rows;
  if (!fits)
    return ge_fail(GE_BAD_VALUE,
                   "expected i32 pairs of rows below %" PRId64 " and an f32 label for each, got %s and %s",
                   rows, ge_array_label(pairs).text, ge_array_label(labels).text);
  return GE_OK;
}

ge_status ge_pair_loss(const ge_array *gradient, const ge_array *rows, const ge_array *pairs,
                       const ge_array *labels, double *loss) {
  GE_TRY(ge_expect_matrix(rows, -1, -1, "the outputs"));
  GE_TRY(ge_expect_matrix(gradient, rows->shape[0], rows->shape[1], "their gradient"));
  GE_TRY(check_pairs(pairs, labels, rows->shape[0]));
  const int32_t *ends = pairs->data;
  const float *values = rows->data;
  float *slopes = gradient->data;
  int64_t count = pairs->shape[0], width = rows->shape[1];
  *loss = 0;
  for (int64_t pair = 0; pair < count; pair++) {
    int64_t a = ends[2 * pair] * width, b = ends[2 * pair + 1] * width;
    double score = 0, label = ((const float *)labels->data)[pair];
    for (int64_t k = 0; k < width; k++)
      score += (double)values[a + k] * values[b + k];
    /* This form overflows for no score. */
    *loss += (fmax(score, 0) - label * score + log1p(exp(-fabs(score)))) / (double)count;
    float slope = (float)((1 / (1 + exp(-score)) - label) / (double)count);
    for (int64_t k = 0; k < width; k++) {
      slopes[a + k] += slope * values[b + k];
      slopes[b + k] += slope * values[a + k];
    }
  }
  return GE_OK;
}

ge_status ge_adam_step(ge_adam adam, const ge_array *const state[4]) {
  for (int i = 0; i < 4; i++) {
    GE_TRY(ge_expect_matrix(state[i], state[0]->shape[0], state[0]->shape[1],
                            "a weight or its optimiser state"));
    GE_TRY(ge_expect_same_device(state[0], state[i]));
  }
  float rate = (float)(adam.rate / (1 - pow(GE_ADAM_BETA1, (double)adam.step)));
  float correction = (float)(1 / sqrt(1 - pow(GE_ADAM_BETA2, (double)adam.step))),
        decay = (float)adam.weight_decay;
  if (ge_gpu_of(state[0]))
    return ge_gpu_adam_step(state, rate, correction, decay);
  float *weight = state[0]->data, *gradient = state[1]->data, *first = state[2]->data,
        *second = state[3]->data;
  for (int64_t i = 0, count = ge_array_count(state[0]); i < count; i++)
    ge_adam_update(weight + i, gradient[i], first + i, second + i, rate, correction, decay);
  return GE_OK;
}
