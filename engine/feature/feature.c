#include "engine/feature/feature.h"

#include <pthread.h>

#include "engine/array/ids.h"
#include "engine/array/take.h"
#include "engine/feature/gpu.h"
#include "engine/feature/lookahead.h"

struct ge_feature {
  atomic_int references;
  ge_feature_options options;
  ge_table table;
  ge_buffer_pool *moves, *plans;
  _Atomic int64_t hits, misses, refilled, disk_bytes, gpu_hits, gpu_misses, gpu_refilled, peer_hits;

  pthread_rwlock_t lock; /* guards the cache and what follows it */
  ge_cache cache;
  ge_array directory; /* room for cache.slot_of on the GPU, which holds it while `listed` */
  bool listed, shared;

  atomic_bool claimed; /* whoever sets it owns what follows */
  ge_policy *policy;
  ge_lookahead *window;
  int64_t planned, gathered; /* batches since the policy started */
  bool out_of_step;          /* the cache missed a plan */
};

void ge_plan_release(ge_plan *plan) {
  plan->made = false;
  ge_array_release(&plan->holders);
  ge_array_release(&plan->slots);
  ge_array_release(&plan->positions);
}

static bool gathers_on_gpu(const ge_feature *feature) {
  return feature->options.in_place.buffer || feature->options.below;
}

/* Lets kernels look ids up, until the cache next changes. */
static ge_status list_on_gpu(ge_feature *feature) {
  pthread_rwlock_wrlock(&feature->lock);
  ge_status status = ge_cache_list(&feature->cache, &feature->directory);
  feature->listed = status == GE_OK;
  pthread_rwlock_unlock(&feature->lock);
  return status;
}

static ge_status open_cache(ge_feature *feature) {
  const ge_feature_options *options = &feature->options;
  const ge_array *rows = &feature->table.rows;
  GE_TRY(ge_cache_open(&feature->cache, rows, options->capacity,
                       gathers_on_gpu(feature) ? options->route : (ge_route){0}, options->source));
  feature->shared = options->source && options->source->memory.directory.buffer;
  if (!options->in_place.buffer)
    return GE_OK;
  ge_status status =
      ge_gpu_vector_new(options->route, GE_LASTING, GE_I32, rows->shape[0], &feature->directory);
  if (status == GE_NO_MEMORY)
    return ge_fail(status, "%s: lower cache.gpu.size", ge_error());
  return status == GE_OK && feature->shared ? list_on_gpu(feature) : status;
}

static ge_status open_feature(ge_feature *feature, ge_feature_options *options) {
  const ge_array *rows = &feature->table.rows;
  GE_TRY(ge_buffer_pool_new(2, &feature->moves));
  GE_TRY(ge_buffer_pool_new(8, &feature->plans));
  feature->table.remote = options->remote;
  if (options->on_disk)
    GE_TRY(ge_disk_open(rows, &options->disk, &feature->table.disk));
  if (options->capacity > 0)
    GE_TRY(open_cache(feature));
  if (options->capacity > 0 && options->lookahead > 0)
    GE_TRY(ge_lookahead_new(rows->shape[0], options->lookahead, &feature->window));
  feature->options.disk = options->disk;
  /* A table on the GPU may still be on its way. */
  return ge_gpu_of(rows) ? ge_gpu_order(ge_gpu_of(rows), GE_COMPUTING, options->route.queue) : GE_OK;
}

ge_status ge_feature_new(const ge_array *rows, ge_feature_options *options, ge_feature **feature) {
  ge_feature *made = ge_allocate(sizeof *made);
  if (!made)
    return GE_NO_MEMORY;
  made->references = 1;
  made->table.rows = ge_array_share(rows);
  pthread_rwlock_init(&made->lock, NULL);
  options->widen = options->widen && (rows->dtype == GE_F16 || rows->dtype == GE_BF16);
  made->options = *options;
  ge_buffer_retain(options->in_place.buffer);
  if (options->below)
    ge_feature_retain(options->below);
  ge_status status = open_feature(made, options);
  made->options.source = NULL;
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
  ge_array_release(&feature->directory);
  ge_array_release(&feature->options.in_place);
  ge_feature_release(feature->options.below);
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
  return (ge_counts){feature->hits,     feature->misses,     feature->refilled,     feature->disk_bytes,
                     feature->gpu_hits, feature->gpu_misses, feature->gpu_refilled, feature->peer_hits};
}

const ge_array *ge_feature_directory(const ge_feature *feature) {
  return feature->directory.buffer ? &feature->directory : NULL;
}

static ge_status fail_as_dynamic(void) {
  return ge_fail(GE_BAD_VALUE, "a cache that GPUs or processes share is static, and this policy is dynamic: "
                               "use one that only ranks, such as degree, presample or vip");
}

ge_status ge_feature_share(ge_feature *feature, const ge_cache_memory **memory) {
  if (feature->policy)
    return fail_as_dynamic();
  feature->shared = true;
  *memory = &feature->cache.memory;
  return GE_OK;
}

/* Misses fill the list from the front, and are read from the table. Hits fill it from the back. */
static ge_status fetch_misses(ge_feature *feature, ge_workers *workers, const ge_array *ids,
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
      hits > 0 ? ge_move_rows(workers, ge_cache_rows(&feature->cache), moves + misses, hits, rows) : GE_OK;
  if (status == GE_OK)
    status = ge_table_read(&feature->table, workers, moves, misses, rows, &counts->disk_bytes);
  ge_buffer_release(list);
  return status;
}

static int64_t count_hits(const ge_cache *cache, const ge_request *request) {
  int64_t hits = 0;
  for (int64_t i = 0; i < request->distinct.shape[0]; i++)
    hits += cache->slot_of[ge_id_at(&request->distinct, i)] >= 0;
  return hits;
}

static int64_t count_peer_hits(const ge_cache *cache, const ge_request *request) {
  int64_t hits = 0;
  for (int64_t i = 0; cache->memory.count > 1 && i < request->distinct.shape[0]; i++)
    hits += ge_cache_is_on_peer(cache, cache->slot_of[ge_id_at(&request->distinct, i)]);
  return hits;
}

static ge_status look_up(ge_feature *feature, ge_workers *workers, const ge_request *request,
                         const ge_array *rows, ge_counts *counts) {
  const ge_cache *cache = &feature->cache;
  ge_row_source source = {&feature->table.rows, cache->slot_of, ge_cache_rows(cache)->data};
  pthread_rwlock_rdlock(&feature->lock);
  ge_status status = ge_table_is_in_memory(&feature->table)
                         ? ge_take_rows(workers, source, &request->ids, rows, &counts->hits)
                         : fetch_misses(feature, workers, &request->ids, rows, counts);
  if (cache->slot_of && request->firsts.buffer)
    counts->hits = count_hits(cache, request);
  pthread_rwlock_unlock(&feature->lock);
  counts->misses = request->distinct.shape[0] - counts->hits;
  return status;
}

/* Gathers the GPU cache's misses from the feature below, as one batch for its policy. */
static ge_status gather_below(ge_feature *below, ge_workers *workers, const ge_array *misses, bool may_repeat,
                              const ge_plan *above, ge_array *rows, ge_counts *counts) {
  bool drives = above && below->policy;
  ge_request request;
  ge_plan plan = {0};
  GE_TRY(ge_request_new(misses, may_repeat ? misses->shape[0] : 0, &request));
  ge_status status = drives ? ge_feature_plan(below, &request, above->step, &plan) : GE_OK;
  if (status == GE_OK)
    status = ge_feature_gather(below, workers, &request, drives ? &plan : NULL, NULL, rows, counts);
  if (status != GE_OK && drives)
    ge_feature_rewind(below);
  ge_plan_release(&plan);
  ge_request_release(&request);
  return status;
}

static ge_gpu_rows through_cache(const ge_cache *cache, const ge_array *table, const ge_array *ids) {
  const ge_array *parts = cache->addresses.buffer ? &cache->addresses : NULL;
  return (ge_gpu_rows){.table = table, .cache = ge_cache_rows(cache), .ids = ids, .parts = parts};
}

/* The host looks each id up, and the kernel is told where the rows are. */
static ge_status gather_located(ge_feature *feature, ge_workers *workers, const ge_request *request,
                                const ge_plan *plan, const ge_array *rows, ge_counts *counts) {
  const ge_feature_options *options = &feature->options;
  ge_array places = {0}, misses = {0}, staged = {0};
  if (options->below)
    GE_TRY(ge_vector_from(feature->moves, GE_I32, rows->shape[0], &misses));
  ge_status status = ge_gpu_locate(options->route, feature->cache.slot_of, &request->ids, &places,
                                   options->below ? &misses : NULL);
  if (status == GE_OK && options->below)
    status = gather_below(options->below, workers, &misses, request->firsts.buffer, plan, &staged, counts);
  ge_gpu_rows sources =
      through_cache(&feature->cache, options->below ? &staged : &options->in_place, &places);
  if (status == GE_OK)
    status = ge_gpu_gather(options->route, sources, rows->shape[0], rows);
  ge_array_release(&staged);
  ge_array_release(&misses);
  ge_array_release(&places);
  return status;
}

/* The kernel looks each id up, or there is no cache. */
static ge_status gather_in_place(const ge_feature *feature, const ge_request *request, const ge_array *rows) {
  ge_array ids = ge_array_share(&request->on_gpu);
  if (!ids.buffer)
    GE_TRY(ge_gpu_upload(feature->options.route, &request->ids, &ids));
  ge_gpu_rows sources = {.table = &feature->options.in_place, .ids = &ids};
  if (feature->listed) {
    sources = through_cache(&feature->cache, sources.table, &ids);
    sources.slot_of = &feature->directory;
  }
  ge_status status = ge_gpu_gather(feature->options.route, sources, rows->shape[0], rows);
  ge_array_release(&ids);
  return status;
}

static ge_status look_up_on_gpu(ge_feature *feature, ge_workers *workers, const ge_request *request,
                                const ge_plan *plan, const ge_array *rows, ge_counts *counts) {
  bool cached = feature->options.capacity > 0;
  ge_request fetched = {0};
  ge_status status = GE_OK;
  pthread_rwlock_rdlock(&feature->lock);
  if (cached && !ge_request_is_on_host(request) &&
      !(feature->listed && request->directory == feature->directory.buffer)) {
    status = ge_request_fetch(request, &fetched);
    request = &fetched;
  }
  if (status == GE_OK)
    status = cached && !feature->listed ? gather_located(feature, workers, request, plan, rows, counts)
                                        : gather_in_place(feature, request, rows);
  int64_t hits = cached ? count_hits(&feature->cache, request) + request->hits : 0;
  counts->peer_hits = cached ? count_peer_hits(&feature->cache, request) + request->peer_hits : 0;
  pthread_rwlock_unlock(&feature->lock);
  int64_t misses = rows->shape[0] - (request->ids.shape[0] - request->distinct.shape[0]) - hits;
  counts->gpu_hits = hits;
  counts->gpu_misses = cached ? misses : 0;
  counts->misses += feature->options.below ? 0 : misses;
  ge_request_release(&fetched);
  return status;
}

static ge_status load(ge_feature *feature, ge_workers *workers, const ge_array *holders, ge_counts *counts) {
  pthread_rwlock_wrlock(&feature->lock);
  const ge_table *table = feature->options.below ? &feature->options.below->table : &feature->table;
  int64_t *loaded = gathers_on_gpu(feature) ? &counts->gpu_refilled : &counts->refilled;
  ge_status status = ge_cache_load(&feature->cache, table, workers, holders, loaded, &counts->disk_bytes);
  feature->listed = false;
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
  feature->listed = false;
  pthread_rwlock_unlock(&feature->lock);
  ge_buffer_release(list);
  return status;
}

static ge_status fill_rows(ge_feature *feature, ge_workers *workers, const ge_request *request,
                           const ge_plan *plan, const ge_array *rows, ge_counts *counts) {
  if (plan && plan->holders.buffer)
    GE_TRY(load(feature, workers, &plan->holders, counts));
  GE_TRY(gathers_on_gpu(feature) ? look_up_on_gpu(feature, workers, request, plan, rows, counts)
                                 : look_up(feature, workers, request, rows, counts));
  if (plan && plan->slots.buffer) {
    GE_TRY(admit(feature, workers, request, plan, rows));
    feature->gathered++;
  }
  return GE_OK;
}

/* The caller releases `rows`, whatever the status. A GPU's cache admits rows as they are stored, so there
 * widening comes last. */
static ge_status make_rows(ge_feature *feature, ge_workers *workers, const ge_request *request,
                           const ge_plan *plan, ge_buffer_pool *pool, ge_array *rows, ge_counts *counts) {
  const ge_array *table = &feature->table.rows;
  ge_route route = feature->options.route;
  bool on_gpu = gathers_on_gpu(feature), widen = feature->options.widen;
  ge_dtype dtype = widen && !on_gpu ? GE_F32 : table->dtype;
  if (!route.gpu || (route.pageable && !on_gpu))
    GE_TRY(ge_rows_new(pool, table, dtype, ge_request_length(request), rows));
  else
    GE_TRY(ge_gpu_rows_new(route, on_gpu ? GE_PASSING : GE_STAGING, table, dtype, ge_request_length(request),
                           rows));
  GE_TRY(fill_rows(feature, workers, request, plan, rows, counts));
  if (!route.gpu || (on_gpu && !widen))
    return GE_OK;
  ge_array gathered = *rows;
  *rows = (ge_array){0};
  ge_status status = on_gpu ? ge_gpu_to_f32(route, &gathered, rows) : ge_gpu_upload(route, &gathered, rows);
  ge_array_release(&gathered);
  return status;
}

ge_status ge_feature_gather(ge_feature *feature, ge_workers *workers, const ge_request *request,
                            const ge_plan *plan, ge_buffer_pool *pool, ge_array *rows, ge_counts *counts) {
  ge_request fetched = {0};
  if (!gathers_on_gpu(feature) && !ge_request_is_on_host(request)) {
    GE_TRY(ge_request_fetch(request, &fetched));
    request = &fetched;
  }
  ge_counts added = {0};
  ge_status status = make_rows(feature, workers, request, plan, pool, rows, &added);
  ge_request_release(&fetched);
  if (status != GE_OK) {
    ge_array_release(rows);
    return status;
  }
  counts->hits += added.hits, feature->hits += added.hits;
  counts->misses += added.misses, feature->misses += added.misses;
  counts->refilled += added.refilled, feature->refilled += added.refilled;
  counts->disk_bytes += added.disk_bytes, feature->disk_bytes += added.disk_bytes;
  counts->gpu_hits += added.gpu_hits, feature->gpu_hits += added.gpu_hits;
  counts->gpu_misses += added.gpu_misses, feature->gpu_misses += added.gpu_misses;
  counts->gpu_refilled += added.gpu_refilled, feature->gpu_refilled += added.gpu_refilled;
  counts->peer_hits += added.peer_hits, feature->peer_hits += added.peer_hits;
  return GE_OK;
}

bool ge_feature_claim(ge_feature *feature) { return !atomic_exchange(&feature->claimed, true); }

void ge_feature_leave(ge_feature *feature) {
  ge_feature_rewind(feature);
  feature->claimed = false;
}

bool ge_feature_is_claimed(ge_feature *feature) { return feature->claimed; }

ge_status ge_feature_start(ge_feature *feature, const ge_array *holders, ge_policy *policy) {
  if (policy && (feature->shared || feature->cache.memory.count > 1)) {
    policy->release(policy);
    return fail_as_dynamic();
  }
  if (holders && feature->shared)
    return ge_fail(GE_BAD_VALUE, "this cache is shared, so its rows cannot change");
  if (feature->policy)
    feature->policy->release(feature->policy);
  feature->policy = policy;
  feature->planned = feature->gathered = 0;
  ge_feature_rewind(feature);
  ge_status status = holders ? load(feature, ge_workers_shared(), holders, &(ge_counts){0}) : GE_OK;
  if (status == GE_OK && holders && !policy && feature->directory.buffer)
    status = list_on_gpu(feature);
  feature->out_of_step = status != GE_OK;
  return status;
}

bool ge_feature_is_dynamic(const ge_feature *feature) {
  return feature->policy || (feature->options.below && feature->options.below->policy);
}

const ge_array *ge_feature_next_use(const ge_feature *feature) {
  return feature->window ? ge_lookahead_next_use(feature->window) : NULL;
}

ge_status ge_feature_foresee(ge_feature *feature, const ge_request *request) {
  return feature->window && feature->policy ? ge_lookahead_add(feature->window, &request->distinct) : GE_OK;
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
  *plan = (ge_plan){.made = true, .step = step};
  if (!feature->policy)
    return GE_OK; /* the feature below plans when its misses are known */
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
