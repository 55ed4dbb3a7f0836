/* One element of an Adam step: Kingma and Ba (2015), with PyTorch's constants and its L2 form of weight
 * decay. */
#pragma once

#include <math.h>

#include "kernels/common/inline.h"

#define GE_ADAM_BETA1 0.9f
#define GE_ADAM_BETA2 0.999f

/* Moments of a weight that gets no gradient decay towards denormals, which are slow and change nothing. */
GE_INLINE float ge_flushed(float value) { return fabsf(value) < 1e-30f ? 0 : value; }

/* `rate` and `correction` undo the bias of the first and the second moment. */
GE_INLINE void ge_adam_update(float *weight, float gradient, float *first, float *second, float rate,
                              float correction, float decay) {
  float slope = gradient + decay * *weight;
  slope = fabsf(slope) < 1e-15f ? 0 : slope;
  *first = ge_flushed(GE_ADAM_BETA1 * *first + (1 - GE_ADAM_BETA1) * slope);
  *second = ge_flushed(GE_ADAM_BETA2 * *second + (1 - GE_ADAM_BETA2) * slope * slope);
  *weight = ge_flushed(*weight - rate * *first / (sqrtf(*second) * correction + 1e-8f));
}
