/* The operations of the reference trainer, on f32 matrices. Each checks its arguments, and gives the same
 * bits for any number of threads. It runs on the device that holds its operands. */
#pragma once

#include "engine/array/array.h"
#include "kernels/common/random.h"

/* Checks that an operand is an f32 matrix of a given size; -1 allows any. */
ge_status ge_expect_matrix(const ge_array *array, int64_t rows, int64_t columns, const char *what);

typedef enum ge_product { GE_A_B, GE_A_BT, GE_AT_B } ge_product;

/* out = a b, with one of them transposed as `form` says. With `add`, the product is added to `out`. */
ge_status ge_matmul(const ge_array *out, const ge_array *a, const ge_array *b, ge_product form, bool add,
                    ge_scratch *scratch);

/* Row d of `means` is the mean of the rows that row d of the block lists. */
ge_status ge_mean(const ge_array *means, const ge_array *rows, const ge_array *indptr,
                  const ge_array *indices);

/* Sets `row_gradient` from the gradient of the means. */
ge_status ge_mean_backward(const ge_array *row_gradient, const ge_array *mean_gradient,
                           const ge_array *indptr, const ge_array *indices);

/* Sets every row of `out` to `bias`, a matrix of one row; and the gradient of that. */
ge_status ge_fill_rows(const ge_array *out, const ge_array *bias);
ge_status ge_sum_rows(const ge_array *bias_gradient, const ge_array *gradient);

/* ReLU then dropout, in place. */
ge_status ge_activate(const ge_array *values, double dropout, ge_stream stream);
ge_status ge_activate_backward(const ge_array *gradient, const ge_array *activated, double dropout);

/* Replaces the logits with the gradient of the mean loss over the rows whose label is not negative. */
ge_status ge_cross_entropy(const ge_array *logits, const ge_array *labels, double *loss);

/* On the host. A pair of rows scores their dot product, and its label is 1 or 0. Gives the mean binary
 * cross-entropy, and adds its gradient to `gradient`. */
ge_status ge_pair_loss(const ge_array *gradient, const ge_array *rows, const ge_array *pairs,
                       const ge_array *labels, double *loss);

typedef struct ge_adam {
  double rate, weight_decay;
  int64_t step;
} ge_adam;

/* `state` holds a weight, its gradient and its two moments. */
ge_status ge_adam_step(ge_adam adam, const ge_array *const state[4]);
