/* The loss and the optimiser. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/array/elements.h"
#include "engine/nn/nn.h"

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

ge_status ge_cross_entropy(const ge_array *logits, const ge_array *labels, double *loss) {
  GE_TRY(ge_expect_matrix(logits, -1, -1, "the logits"));
  int64_t rows = logits->shape[0], classes = logits->shape[1], labelled = 0;
  if (ge_dtype_is_float(labels->dtype) || ge_array_count(labels) != rows)
    return ge_fail(GE_BAD_VALUE, "expected %" PRId64 " integer labels, got %s", rows,
                   ge_array_label(labels).text);
  for (int64_t row = 0; row < rows; row++) {
    int64_t label = label_at(labels, row);
    if (label >= classes)
      return ge_fail(GE_BAD_VALUE, "label %" PRId64 " is out of range: the model has %" PRId64 " classes",
                     label, classes);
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

/* Moments of a weight that gets no gradient decay towards denormals, which are slow and change nothing. */
static float flushed(float value) { return fabsf(value) < 1e-30f ? 0 : value; }

/* Kingma and Ba (2015), with PyTorch's constants and its L2 form of weight decay. */
ge_status ge_adam_step(ge_adam adam, const ge_array *const state[4]) {
  const float beta1 = 0.9f, beta2 = 0.999f, epsilon = 1e-8f, decay = (float)adam.weight_decay;
  for (int i = 0; i < 4; i++)
    GE_TRY(ge_expect_matrix(state[i], state[0]->shape[0], state[0]->shape[1],
                            "a weight or its optimiser state"));
  float *weight = state[0]->data, *gradient = state[1]->data, *first = state[2]->data,
        *second = state[3]->data;
  float rate = (float)(adam.rate / (1 - pow(beta1, (double)adam.step)));
  float correction = (float)(1 / sqrt(1 - pow(beta2, (double)adam.step)));
  for (int64_t i = 0, count = ge_array_count(state[0]); i < count; i++) {
    float slope = gradient[i] + decay * weight[i];
    slope = fabsf(slope) < 1e-15f ? 0 : slope;
    first[i] = flushed(beta1 * first[i] + (1 - beta1) * slope);
    second[i] = flushed(beta2 * second[i] + (1 - beta2) * slope * slope);
    weight[i] = flushed(weight[i] - rate * first[i] / (sqrtf(second[i]) * correction + epsilon));
  }
  return GE_OK;
}
