/* Copies of some of a table's rows, and the directory of them. The caller does the locking. At every moment,
 * failures included, a slot that the directory names holds its node's row. */
#pragma once

#include "engine/array/gpu.h"
#include "engine/feature/policy.h"
#include "engine/feature/table.h"

typedef struct ge_cache {
  ge_array rows;
  ge_route route; /* with a GPU, the rows are there */
  int64_t capacity, node_count;
  int32_t *slot_of, *holder; /* -1 for none */
} ge_cache;

ge_status ge_cache_open(ge_cache *cache, const ge_array *table, int64_t capacity, ge_route route);
void ge_cache_close(ge_cache *cache);

/* Makes slot s hold holders[s], reading only the rows that change, and counts those in `loaded`. */
ge_status ge_cache_load(ge_cache *cache, const ge_table *table, ge_workers *workers, const ge_array *holders,
                        int64_t *loaded, int64_t *disk_bytes);

/* Applies a plan's admissions. Row firsts[i] of `gathered` (row i if `firsts` is NULL) belongs to nodes[i].
 * `moves` has room for every admission. */
ge_status ge_cache_admit(ge_cache *cache, ge_workers *workers, const ge_plan *plan, const ge_array *nodes,
                         const int32_t *firsts, const ge_array *gathered, ge_keyed *moves);
