#include <math.h>
#include <string.h>

#include "engine/array/elements.h"
#include "engine/array/operations.h"

ge_keyed *ge_sort_keyed(ge_keyed *items, ge_keyed *spare, int64_t count) {
  enum { BITS = 11, BUCKETS = 1 << BITS };
  uint64_t differing = 0;
  for (int64_t i = 1; i < count; i++)
    differing |= items[i].key ^ items[0].key;
  for (int shift = 0; shift < 64; shift += BITS) {
    if ((differing >> shift) % BUCKETS == 0)
      continue;
    int64_t starts[BUCKETS + 1] = {0};
    for (int64_t i = 0; i < count; i++)
      starts[(items[i].key >> shift) % BUCKETS + 1]++;
    for (int bucket = 0; bucket < BUCKETS; bucket++)
      starts[bucket + 1] += starts[bucket];
    for (int64_t i = 0; i < count; i++)
      spare[starts[(items[i].key >> shift) % BUCKETS]++] = items[i];
    ge_keyed *sorted = spare;
    spare = items;
    items = sorted;
  }
  return items;
}

#define SIGN ((uint64_t)1 << 63)

/* Unsigned keys that sort as the values do. */
static uint64_t key_of_real(double value, bool descending) {
  if (isnan(value))
    return UINT64_MAX;
  value = (descending ? -value : value) + 0.0; /* adding zero turns -0 into 0 */
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & SIGN ? ~bits : bits | SIGN;
}

static void make_keys(const ge_array *array, int64_t start, int64_t count, bool descending, ge_keyed *items) {
  if (ge_dtype_is_float(array->dtype)) {
    double values[GE_RUN];
    ge_read_reals(array, start, count, values);
    for (int64_t i = 0; i < count; i++)
      items[i] = (ge_keyed){key_of_real(values[i], descending), start + i};
  } else {
    int64_t values[GE_RUN];
    ge_read_integers(array, start, count, values);
    for (int64_t i = 0; i < count; i++)
      items[i] = (ge_keyed){(uint64_t)values[i] ^ (descending ? ~SIGN : SIGN), start + i};
  }
}

ge_status ge_array_argsort(const ge_array *array, bool descending, ge_array *order) {
  if (array->dims != 1)
    return ge_fail(GE_BAD_VALUE, "argsort expected a vector, got %s", ge_array_label(array).text);
  int64_t count = array->shape[0];
  ge_keyed *items = ge_allocate(2 * (size_t)count * sizeof *items);
  ge_status status = items ? ge_vector_new(GE_I64, count, order) : GE_NO_MEMORY;
  if (status == GE_OK) {
    for (int64_t start = 0; start < count; start += GE_RUN)
      make_keys(array, start, GE_MIN(count - start, GE_RUN), descending, items + start);
    const ge_keyed *sorted = ge_sort_keyed(items, items + count, count);
    for (int64_t i = 0; i < count; i++)
      ((int64_t *)order->data)[i] = sorted[i].value;
  }
  ge_free(items);
  return status;
}
