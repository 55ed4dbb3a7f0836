#include "engine/feature/feature.h"

#include <pthread.h>

#include "engine/array/ids.h"
#include "engine/array/take.h"
#include "engine/feature/cache.h"
#include "engine/feature/lookahead.h"

struct ge_feature {
  atomic_int references;
  ge_feature_options options;
  ge_table table;
  ge_buffer_pool *moves, *plans;
  _Atomic int64_t hits, misses, refilled, disk_bytes;

  pthread_rwlock_t lock; /* guards the cache */
  ge_cache cache;

  atomic_bool claimed; /* whoever sets it owns what follows */
  ge_policy *policy;
  ge_lookahead *window;
  int64_t planned, gathered; /* batches since the policy started */
  bool out_of_step;          /* the cache missed a plan */
};

ge_status ge_request_new(const ge_array *ids, int64_t span, ge_request *request) {
  *request = (ge_request){.ids = ge_array_share(ids)};
  ge_status status = span > 1 ? ge_first_positions(ids, span, &request->firsts) : GE_OK;
  if (status == GE_OK && request->firsts.buffer)
    status = ge_array_take(ids, &request->firsts, &request->distinct);
  else if (status == GE_OK)
    request->distinct = ge_array_share(ids);
  request->distinct.readonly = true;
  if (status != GE_OK)
    ge_request_release(request);
  return status;
}

void ge_request_release(ge_request *request) {
  ge_array_release(&request->ids);
  ge_array_release(&request->distinct);
  ge_array_release(&request->firsts);
}

void ge_plan_release(ge_plan *plan) {
  ge_array_release(&plan->holders);
  ge_array_release(&plan->slots);
  ge_array_release(&plan->positions);
}

static ge_status open_feature(ge_feature *feature, ge_feature_options *options) {
  const ge_array *rows = &feature->table.rows;
  GE_TRY(ge_buffer_pool_new(2, &feature->moves));
  GE_TRY(ge_buffer_pool_new(8, &feature->plans));
  if (options->on_disk)
    GE_TRY(ge_disk_open(rows, &options->disk, &feature->table.disk));
  if (options->capacity > 0)
    GE_TRY(ge_cache_open(&feature->cache, rows, options->capacity));
  if (options->capacity > 0 && options->lookahead > 0)
    GE_TRY(ge_lookahead_new(rows->shape[0], options->lookahead, &feature->window));
  feature->options = *options;
  return GE_OK;
}

ge_status ge_feature_new(const ge_array *rows, ge_feature_options *options, ge_feature **feature) {
  ge_feature *made = ge_allocate(sizeof *made);
  if (!made)
    return GE_NO_MEMORY;
  made->references = 1;
  made->table.rows = ge_array_share(rows);
  pthread_rwlock_init(&made->lock, NULL);
  options->widen = options->widen && (rows->dtype == GE_F16 || rows->dtype == GE_BF16);
  ge_status status = open_feature(made, options);
  if (status == GE_OK)
    *feature = made;
  else
    ge_feature_release(made);
  return status;
}

ge_feature *ge_feature_retain(ge_feature *feature) {
  feature->references++;
  return feature;
}

void ge_feature_release(ge_feature *feature) {
  if (!feature || --feature->references > 0)
    return;
  if (feature->policy)
    feature->policy->release(feature->policy);
  ge_lookahead_free(feature->window);
  ge_cache_close(&feature->cache);
  ge_disk_close(feature->table.disk);
  ge_array_release(&feature->table.rows);
  ge_buffer_pool_close(feature->moves);
  ge_buffer_pool_close(feature->plans);
  pthread_rwlock_destroy(&feature->lock);
  ge_free(feature);
}

const ge_feature_options *ge_feature_options_of(const ge_feature *feature) { return &feature->options; }

int64_t ge_feature_row_count(const ge_feature *feature) { return feature->table.rows.shape[0]; }

ge_counts ge_feature_totals(ge_feature *feature) {
  return (ge_counts){feature->hits, feature->misses, feature->refilled, feature->disk_bytes};
}

/* Misses fill the list from the front, and are read from disk. Hits fill it from the back. */
static ge_status read_through_disk(ge_feature *feature, ge_workers *workers, const ge_array *ids,
                                   const ge_array *rows, ge_counts *counts) {
  int64_t count = ids->shape[0], misses = 0, hits = 0;
  ge_buffer *list = NULL;
  GE_TRY(ge_buffer_pool_take(feature->moves, 2 * (size_t)count * sizeof(ge_keyed), &list));
  ge_keyed *moves = (ge_keyed *)list->data;
  const int32_t *slot_of = feature->cache.slot_of;
  for (int64_t i = 0; i < count; i++) {
    int64_t id = ge_id_at(ids, i);
    if (slot_of && slot_of[id] >= 0)
      moves[count - ++hits] = (ge_keyed){(uint64_t)slot_of[id], i};
    else
      moves[misses++] = (ge_keyed){(uint64_t)id, i};
  }
  counts->hits = hits;
  ge_status status =
      hits > 0 ? ge_move_rows(workers, &feature->cache.rows, moves + misses, hits, rows) : GE_OK;
  if (status == GE_OK)
    status = ge_table_read(&feature->table, workers, moves, misses, rows, &counts->disk_bytes);
  ge_buffer_release(list);
  return status;
}

static ge_status look_up(ge_feature *feature, ge_workers *workers, const ge_request *request,
                         const ge_array *rows, ge_counts *counts) {
  const ge_cache *cache = &feature->cache;
  ge_row_source source = {&feature->table.rows, cache->slot_of, cache->rows.data};
  pthread_rwlock_rdlock(&feature->lock);
  ge_status status = feature->table.disk ? read_through_disk(feature, workers, &request->ids, rows, counts)
                                         : ge_take_rows(workers, source, &request->ids, rows, &counts->hits);
  if (cache->slot_of && request->firsts.buffer) {
    counts->hits = 0;
    for (int64_t i = 0; i < request->distinct.shape[0]; i++)
      counts->hits += cache->slot_of[ge_id_at(&request->distinct, i)] >= 0;
  }
  pthread_rwlock_unlock(&feature->lock);
  counts->misses = request->distinct.shape[0] - counts->hits;
  return status;
}

static ge_status load(ge_feature *feature, ge_workers *workers, const ge_array *holders, ge_counts *counts) {
  pthread_rwlock_wrlock(&feature->lock);
  ge_status status = ge_cache_load(&feature->cache, &feature->table, workers, holders, &counts->refilled,
                                   &counts->disk_bytes);
  pthread_rwlock_unlock(&feature->lock);
  return status;
}

static ge_status admit(ge_feature *feature, ge_workers *workers, const ge_request *request,
                       const ge_plan *plan, const ge_array *rows) {
  ge_buffer *list = NULL;
  GE_TRY(ge_buffer_pool_take(feature->moves, (size_t)plan->positions.shape[0] * sizeof(ge_keyed), &list));
  pthread_rwlock_wrlock(&feature->lock);
  ge_status status = ge_cache_admit(&feature->cache, workers, plan, &request->distinct, request->firsts.data,
                                    rows, (ge_keyed *)list->data);
  pthread_rwlock_unlock(&feature->lock);
  ge_buffer_release(list);
  return status;
}

static ge_status fill_rows(ge_feature *feature, ge_workers *workers, const ge_request *request,
                           const ge_plan *plan, const ge_array *rows, ge_counts *counts) {
  if (plan && plan->holders.buffer)
    GE_TRY(load(feature, workers, &plan->holders, counts));
  GE_TRY(look_up(feature, workers, request, rows, counts));
  if (plan) {
    GE_TRY(admit(feature, workers, request, plan, rows));
    feature->gathered++;
  }
  return GE_OK;
}

ge_status ge_feature_gather(ge_feature *feature, ge_workers *workers, const ge_request *request,
                            const ge_plan *plan, ge_buffer_pool *pool, ge_array *rows, ge_counts *counts) {
  const ge_array *table = &feature->table.rows;
  GE_TRY(
      ge_rows_new(pool, table, feature->options.widen ? GE_F32 : table->dtype, request->ids.shape[0], rows));
  ge_counts added = {0};
  ge_status status = fill_rows(feature, workers, request, plan, rows, &added);
  if (status != GE_OK) {
    ge_array_release(rows);
    return status;
  }
  counts->hits += added.hits, feature->hits += added.hits;
  counts->misses += added.misses, feature->misses += added.misses;
  counts->refilled += added.refilled, feature->refilled += added.refilled;
  counts->disk_bytes += added.disk_bytes, feature->disk_bytes += added.disk_bytes;
  return GE_OK;
}

bool ge_feature_claim(ge_feature *feature) { return !atomic_exchange(&feature->claimed, true); }

void ge_feature_leave(ge_feature *feature) {
  ge_feature_rewind(feature);
  feature->claimed = false;
}

bool ge_feature_is_claimed(ge_feature *feature) { return feature->claimed; }

ge_status ge_feature_start(ge_feature *feature, const ge_array *holders, ge_policy *policy) {
  if (feature->policy)
    feature->policy->release(feature->policy);
  feature->policy = policy;
  feature->planned = feature->gathered = 0;
  ge_feature_rewind(feature);
  ge_status status = holders ? load(feature, ge_workers_shared(), holders, &(ge_counts){0}) : GE_OK;
  feature->out_of_step = status != GE_OK;
  return status;
}

bool ge_feature_is_dynamic(const ge_feature *feature) { return feature->policy; }

const ge_array *ge_feature_next_use(const ge_feature *feature) {
  return feature->window ? ge_lookahead_next_use(feature->window) : NULL;
}

ge_status ge_feature_foresee(ge_feature *feature, const ge_request *request) {
  return feature->window ? ge_lookahead_add(feature->window, &request->distinct) : GE_OK;
}

static ge_status ask_policy(ge_feature *feature, ge_question *question, ge_plan *plan) {
  if (feature->window)
    GE_TRY(ge_lookahead_advance(feature->window, &question->upcoming));
  GE_TRY(ge_vector_from(feature->plans, GE_I32, question->nodes.shape[0], &plan->slots));
  GE_TRY(ge_vector_from(feature->plans, GE_I32, question->nodes.shape[0], &plan->positions));
  question->batch = ++feature->planned;
  GE_TRY(feature->policy->plan(feature->policy, question, plan));
  feature->out_of_step = false;
  return GE_OK;
}

ge_status ge_feature_plan(ge_feature *feature, const ge_request *request, ge_step step, ge_plan *plan) {
  *plan = (ge_plan){0};
  ge_question question = {.step = step, .wants_holders = feature->out_of_step, .nodes = request->distinct};
  ge_status status = ask_policy(feature, &question, plan);
  ge_array_release(&question.upcoming);
  if (status != GE_OK)
    ge_plan_release(plan);
  return status;
}

void ge_feature_rewind(ge_feature *feature) {
  feature->out_of_step |= feature->gathered != feature->planned;
  feature->gathered = feature->planned;
  if (feature->window)
    ge_lookahead_clear(feature->window, feature->planned + 1);
}
