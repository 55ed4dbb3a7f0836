#include "engine/python/forms.h"

static void widen(const int32_t *restrict from, int64_t count, int64_t *restrict to) {
  for (int64_t i = 0; i < count; i++)
    to[i] = from[i];
}

ge_status ge_widen_ids(ge_buffer_pool *pool, const ge_array *ids, ge_array *wide) {
  GE_TRY(ge_rows_new(pool, ids, GE_I64, ids->shape[0], wide));
  widen(ids->data, ge_array_count(ids), wide->data);
  return GE_OK;
}

ge_status ge_edge_index(ge_buffer_pool *pool, const ge_array *indptr, const ge_array *indices,
                        ge_array *edges) {
  enum { RUN = 8 };
  int64_t count = indices->shape[0], rows = indptr->shape[0] - 1;
  GE_TRY(ge_rows_new(pool, &(ge_array){.dims = 2, .shape = {0, count}}, GE_I64, 2, edges));
  widen(indices->data, count, edges->data);
  const int32_t *starts = indptr->data;
  int64_t *targets = (int64_t *)edges->data + count, at = 0;
  for (int64_t row = 0; row < rows; row++) {
    int64_t stop = GE_MAX(at, GE_MIN(starts[row + 1], count));
    /* Whole runs save a branch an edge, and the next row overwrites what they add. */
    for (; at < stop && at + RUN <= count; at += RUN) {
      for (int i = 0; i < RUN; i++)
        targets[at + i] = row;
    }
    for (; at < stop; at++)
      targets[at] = row;
    at = stop;
  }
  return GE_OK;
}
