/* A column with its storage and its cache. A feature is counted, and any thread may gather from it.
 *
 * One driver at a time feeds the policy. It plans its batches in order, and gathers them in the same order
 * with their plans; a plan may run while an earlier batch is gathered. Other readers only look up. */
#pragma once

#include "engine/feature/policy.h"
#include "engine/feature/table.h"

typedef struct ge_feature ge_feature;

typedef struct ge_feature_options {
  int64_t capacity, lookahead;
  bool widen; /* f16 and bf16 rows come out as f32 */
  bool on_disk;
  ge_disk_method disk; /* on return, what the system allowed */
} ge_feature_options;

/* Checked ids. A cached feature needs them as i32, with their repeats found. */
typedef struct ge_request {
  ge_array ids;
  ge_array distinct, firsts; /* `firsts` is no array if nothing repeats */
} ge_request;

/* Hits and misses count distinct nodes. */
typedef struct ge_counts {
  int64_t hits, misses, refilled, disk_bytes;
} ge_counts;

/* Only the first `span` ids may repeat. */
ge_status ge_request_new(const ge_array *ids, int64_t span, ge_request *request);
void ge_request_release(ge_request *request);
void ge_plan_release(ge_plan *plan);

ge_status ge_feature_new(const ge_array *rows, ge_feature_options *options, ge_feature **feature);
ge_feature *ge_feature_retain(ge_feature *feature);
void ge_feature_release(ge_feature *feature);

const ge_feature_options *ge_feature_options_of(const ge_feature *feature);
int64_t ge_feature_row_count(const ge_feature *feature);
ge_counts ge_feature_totals(ge_feature *feature);

/* Gathers into a buffer of `pool`, or a new one for NULL, and adds to `counts`. `plan` is NULL to look up. */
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
