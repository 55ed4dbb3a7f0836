/* A column with its storage and its cache. A feature is counted, and any thread may gather from it.
 *
 * One driver at a time feeds the policy. It plans its batches in order, and gathers them in the same order
 * with their plans; a plan may run while an earlier batch is gathered. Other readers only look up.
 *
 * A feature has one cache. For a GPU, either that is on the host and the rows are staged and copied, or it is
 * on the GPU and a kernel takes each miss from the table in place or from a second, staged feature below. */
#pragma once

#include "engine/feature/cache.h"
#include "engine/feature/request.h"

typedef struct ge_feature ge_feature;

typedef struct ge_feature_options {
  int64_t capacity, lookahead;
  bool widen; /* f16 and bf16 rows come out as f32 */
  bool on_disk;
  ge_disk_method disk;     /* on return, what the system allowed */
  const ge_remote *remote; /* the ranks that hold the rows, or else NULL */
  ge_route route;          /* where rows arrive; without a GPU, on the host */
  ge_array in_place;       /* the table as the GPU sees it, or else no array */
  ge_feature *below;       /* or else NULL; it does not widen, and has no other driver than this feature's */
  const ge_cache_source *source; /* for ge_cache_open; with filled memory, the cache is shared */
} ge_feature_options;

/* Hits and misses count distinct nodes. `disk_bytes` also counts what a sharded table gets from other ranks.
 */
typedef struct ge_counts {
  int64_t hits, misses, refilled, disk_bytes;
  int64_t gpu_hits, gpu_misses, gpu_refilled;
  int64_t peer_hits; /* those of gpu_hits that another GPU held */
} ge_counts;

void ge_plan_release(ge_plan *plan);

/* Shares what the options name. */
ge_status ge_feature_new(const ge_array *rows, ge_feature_options *options, ge_feature **feature);
ge_feature *ge_feature_retain(ge_feature *feature);
void ge_feature_release(ge_feature *feature);

const ge_feature_options *ge_feature_options_of(const ge_feature *feature);
int64_t ge_feature_row_count(const ge_feature *feature);
ge_counts ge_feature_totals(ge_feature *feature);
/* The GPU's copy of a static cache's directory, for ge_sampler_run. NULL if the feature keeps none. */
const ge_array *ge_feature_directory(const ge_feature *feature);

/* Gives the memory of a static cache, for other features to read. The cache then never changes. */
ge_status ge_feature_share(ge_feature *feature, const ge_cache_memory **memory);

/* Gathers into a buffer of `pool`, or a new one for NULL, and adds to `counts`. `plan` is NULL to look up.
 * Rows for a GPU are still on their way, in the route's queue. */
ge_status ge_feature_gather(ge_feature *feature, ge_workers *workers, const ge_request *request,
                            const ge_plan *plan, ge_buffer_pool *pool, ge_array *rows, ge_counts *counts);

/* Becomes the driver, unless there is one. Everything below is for the driver alone. */
bool ge_feature_claim(ge_feature *feature);
void ge_feature_leave(ge_feature *feature);
bool ge_feature_is_claimed(ge_feature *feature);

/* Fills the cache, unless `holders` is NULL, and takes over `policy` (NULL for a static cache) even on
 * failure. */
ge_status ge_feature_start(ge_feature *feature, const ge_array *holders, ge_policy *policy);
bool ge_feature_is_dynamic(const ge_feature *feature);

/* NULL without a look-ahead. */
const ge_array *ge_feature_next_use(const ge_feature *feature);

/* With a look-ahead, shows a batch before it is planned. Batches are shown in order. */
ge_status ge_feature_foresee(ge_feature *feature, const ge_request *request);
ge_status ge_feature_plan(ge_feature *feature, const ge_request *request, ge_step step, ge_plan *plan);

/* Drops the batches that were shown or planned and not gathered. */
void ge_feature_rewind(ge_feature *feature);
