/* Copies of some of a table's rows, and the directory of them. The caller does the locking. At every moment,
 * failures included, a slot that the directory names holds its node's row. */
#pragma once

#include "engine/array/gpu.h"
#include "engine/feature/policy.h"
#include "engine/feature/table.h"

/* The memory of a cache, which processes can share. Slot s is row s / count of parts[s % count]. Only a
 * static cache on a clique of GPUs has several parts. */
typedef struct ge_cache_memory {
  ge_array directory; /* on the host: the slot of each node, and then the node in each slot */
  ge_array parts[GE_MOST_GPUS];
  int count, own; /* parts[own] is on the GPU that gathers */
} ge_cache_memory;

/* What a cache is made of: filled memory, or else new memory, for a clique if there are `gpus`. */
typedef struct ge_cache_source {
  ge_cache_memory memory;
  ge_gpu *gpus[GE_MOST_GPUS];
} ge_cache_source;

typedef struct ge_cache {
  ge_cache_memory memory;
  ge_array addresses; /* of several parts, for the kernel */
  ge_route route;     /* with a GPU, the rows are there */
  int64_t capacity, node_count;
  int32_t *slot_of, *holder; /* -1 for none */
} ge_cache;

static inline const ge_array *ge_cache_rows(const ge_cache *cache) {
  return &cache->memory.parts[cache->memory.own];
}

static inline bool ge_cache_is_on_peer(const ge_cache *cache, int32_t slot) {
  return cache->memory.count > 1 && slot >= 0 && slot % cache->memory.count != cache->memory.own;
}

/* `source` is NULL for new memory in one part. The caller closes the cache, even on failure. */
ge_status ge_cache_open(ge_cache *cache, const ge_array *table, int64_t capacity, ge_route route,
                        const ge_cache_source *source);
void ge_cache_close(ge_cache *cache);

/* Makes slot s hold holders[s], reading only the rows that change, and counts those in `loaded`. */
ge_status ge_cache_load(ge_cache *cache, const ge_table *table, ge_workers *workers, const ge_array *holders,
                        int64_t *loaded, int64_t *disk_bytes);

/* Applies a plan's admissions. Row firsts[i] of `gathered` (row i if `firsts` is NULL) belongs to nodes[i].
 * `moves` has room for every admission. */
ge_status ge_cache_admit(ge_cache *cache, ge_workers *workers, const ge_plan *plan, const ge_array *nodes,
                         const int32_t *firsts, const ge_array *gathered, ge_keyed *moves);

/* Copies the slot of each node to an array on the GPU, with GE_ON_PEER where that holds. It waits. */
ge_status ge_cache_list(const ge_cache *cache, const ge_array *on_gpu);
