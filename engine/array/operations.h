/* Operations on whole arrays. Each gives a new array, and integers that overflow are an error. */
#pragma once

#include "engine/array/array.h"

typedef enum ge_operator {
  GE_ADD,
  GE_SUBTRACT,
  GE_MULTIPLY,
  GE_DIVIDE,
  GE_EQUAL,
  GE_LESS,
  GE_GREATER
} ge_operator;
typedef enum ge_reduction { GE_SUM, GE_MEAN, GE_MINIMUM, GE_MAXIMUM, GE_ARGMAX } ge_reduction;

enum { GE_ALL_AXES = -1 };

/* The arrays have one shape, or one of them has a single element. */
ge_status ge_array_combine(ge_operator op, const ge_array *a, const ge_array *b, ge_dtype dtype,
                           ge_array *result);

/* Gives f64 for a mean and for floats, and i64 otherwise. */
ge_status ge_array_reduce(ge_reduction how, const ge_array *array, int axis, ge_array *result);

/* Equal shapes and values, whatever the types. NaN equals NaN. */
bool ge_array_equal(const ge_array *a, const ge_array *b);

/* Stable, with NaN last. Gives i64 positions. */
ge_status ge_array_argsort(const ge_array *array, bool descending, ge_array *order);

typedef struct ge_keyed {
  uint64_t key;
  int64_t value;
} ge_keyed;

/* A stable sort by key, which uses `spare` of the same length. Returns whichever holds the result. */
ge_keyed *ge_sort_keyed(ge_keyed *items, ge_keyed *spare, int64_t count);
