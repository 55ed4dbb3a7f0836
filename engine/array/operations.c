#include "engine/array/operations.h"

#include <math.h>
#include <string.h>

#include "engine/array/elements.h"

typedef struct combination {
  ge_operator op;
  const ge_array *a, *b, *result;
} combination;

static void read_real_operand(const ge_array *array, int64_t start, int64_t count, double *values) {
  bool single = ge_array_count(array) == 1;
  ge_read_reals(array, single ? 0 : start, single ? 1 : count, values);
  for (int64_t i = 1; single && i < count; i++)
    values[i] = values[0];
}

static void read_integer_operand(const ge_array *array, int64_t start, int64_t count, int64_t *values) {
  bool single = ge_array_count(array) == 1;
  ge_read_integers(array, single ? 0 : start, single ? 1 : count, values);
  for (int64_t i = 1; single && i < count; i++)
    values[i] = values[0];
}

static double apply_to_reals(ge_operator op, double a, double b) {
  switch (op) {
  case GE_ADD:
    return a + b;
  case GE_SUBTRACT:
    return a - b;
  case GE_MULTIPLY:
    return a * b;
  case GE_DIVIDE:
    return a / b;
  case GE_EQUAL:
    return a == b;
  case GE_LESS:
    return a < b;
  default:
    return a > b;
  }
}

/* Returns whether the result overflowed. */
static bool apply_to_integers(ge_operator op, int64_t a, int64_t b, int64_t *result) {
  switch (op) {
  case GE_ADD:
    return __builtin_add_overflow(a, b, result);
  case GE_SUBTRACT:
    return __builtin_sub_overflow(a, b, result);
  case GE_MULTIPLY:
    return __builtin_mul_overflow(a, b, result);
  default:
    *result = op == GE_EQUAL ? a == b : op == GE_LESS ? a < b : a > b;
    return false;
  }
}

static ge_status combine_reals(void *context, int64_t start, int64_t count) {
  const combination *job = context;
  double a[GE_RUN], b[GE_RUN];
  read_real_operand(job->a, start, count, a);
  read_real_operand(job->b, start, count, b);
  for (int64_t i = 0; i < count; i++)
    a[i] = apply_to_reals(job->op, a[i], b[i]);
  return ge_write_reals(job->result, start, count, a);
}

static ge_status combine_integers(void *context, int64_t start, int64_t count) {
  const combination *job = context;
  int64_t a[GE_RUN], b[GE_RUN];
  read_integer_operand(job->a, start, count, a);
  read_integer_operand(job->b, start, count, b);
  for (int64_t i = 0; i < count; i++) {
    if (apply_to_integers(job->op, a[i], b[i], &a[i]))
      return ge_fail(GE_BAD_VALUE, "the result does not fit i64: convert with astype(\"f64\") first");
  }
  if (ge_write_integers(job->result, start, count, a) != GE_OK)
    return ge_fail(GE_BAD_VALUE, "%s: widen with astype first", ge_error());
  return GE_OK;
}

ge_status ge_array_combine(ge_operator op, const ge_array *a, const ge_array *b, ge_dtype dtype,
                           ge_array *result) {
  bool a_is_single = ge_array_count(a) == 1, b_is_single = ge_array_count(b) == 1;
  if (!a_is_single && !b_is_single && !ge_same_shape(a, b))
    return ge_fail(GE_BAD_VALUE, "expected arrays of one shape, got %s and %s", ge_array_label(a).text,
                   ge_array_label(b).text);
  const ge_array *shaped = a_is_single && (!b_is_single || b->dims > a->dims) ? b : a;
  GE_TRY(ge_array_new(dtype, shaped->dims, shaped->shape, result));
  bool real = op == GE_DIVIDE || ge_dtype_is_float(a->dtype) || ge_dtype_is_float(b->dtype);
  ge_status status = ge_for_each_run(ge_array_count(result), real ? combine_reals : combine_integers,
                                     &(combination){op, a, b, result});
  if (status != GE_OK)
    ge_array_release(result);
  return status;
}

bool ge_array_equal(const ge_array *a, const ge_array *b) {
  if (!ge_same_shape(a, b))
    return false;
  if (a->dtype == b->dtype && memcmp(a->data, b->data, ge_array_bytes(a)) == 0)
    return true;
  bool real = ge_dtype_is_float(a->dtype) || ge_dtype_is_float(b->dtype), same = true;
  for (int64_t start = 0, count = ge_array_count(a); same && start < count; start += GE_RUN) {
    int64_t length = GE_MIN(count - start, GE_RUN);
    if (real) {
      double left[GE_RUN], right[GE_RUN];
      ge_read_reals(a, start, length, left);
      ge_read_reals(b, start, length, right);
      for (int64_t i = 0; i < length; i++)
        same &= left[i] == right[i] || (isnan(left[i]) && isnan(right[i]));
    } else {
      int64_t left[GE_RUN], right[GE_RUN];
      ge_read_integers(a, start, length, left);
      ge_read_integers(b, start, length, right);
      same = memcmp(left, right, (size_t)length * sizeof *left) == 0;
    }
  }
  return same;
}
