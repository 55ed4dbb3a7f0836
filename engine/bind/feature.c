#include "engine/base/system.h"
#include "engine/bind/fields.h"
#include "engine/bind/host.h"
#include "engine/device/pin.h"

static void release_feature(void *feature) { ge_feature_release(feature); }

const ge_kind ge_feature_kind = {"gengine.feature", release_feature};

static ge_feature *check_feature(lua_State *L) { return ge_check_handle(L, 1, &ge_feature_kind); }

/* For the calls that act as the driver. Loaders claim features from this same thread, so nothing races. */
static ge_feature *check_unclaimed(lua_State *L) {
  ge_feature *feature = check_feature(L);
  if (ge_feature_is_claimed(feature))
    ge_raise(L, "a loader drives this feature");
  return feature;
}

/* Reads the fields "own", and either "gpus" or "directory" and "parts". Returns NULL if there are none. */
static const ge_cache_source *read_source(lua_State *L, int table, ge_cache_source *source) {
  lua_getfield(L, table, "directory");
  bool filled = !lua_isnil(L, -1);
  if (filled)
    source->memory.directory = *ge_check_array(L, lua_gettop(L));
  lua_getfield(L, table, filled ? "parts" : "gpus");
  int list = lua_gettop(L), count = source->memory.count = (int)lua_objlen(L, list);
  luaL_argcheck(L, count <= GE_MOST_GPUS, table, "too many GPUs");
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, list, i + 1);
    if (filled)
      source->memory.parts[i] = *ge_check_anywhere(L, list + 1);
    else
      source->gpus[i] = ge_check_gpu(L, list + 1);
    lua_pop(L, 1);
  }
  if (count > 0)
    source->memory.own = (int)ge_integer_field(L, table, "own", 1, count) - 1;
  return count > 0 ? source : NULL;
}

/* Gives the feature, and whether its disk uses io_uring and direct reads. */
static int new_feature(lua_State *L) {
  const ge_array *rows = ge_check_anywhere(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  ge_feature_options options = {.capacity = ge_integer_field(L, 2, "capacity", 0, rows->shape[0]),
                                .lookahead = ge_integer_field(L, 2, "lookahead", 0, INT32_MAX - 1),
                                .widen = ge_flag_field(L, 2, "widen"),
                                .on_disk = ge_flag_field(L, 2, "on_disk"),
                                .disk = {ge_flag_field(L, 2, "io_uring"), ge_flag_field(L, 2, "direct")},
                                .route = ge_route_field(L, 2)};
  ge_cache_source source = {0};
  options.source = read_source(L, 2, &source);
  lua_getfield(L, 2, "shards");
  options.remote = lua_touserdata(L, -1);
  lua_getfield(L, 2, "in_place");
  lua_getfield(L, 2, "below");
  if (!lua_isnil(L, -2))
    options.in_place = *ge_check_anywhere(L, lua_gettop(L) - 1);
  else
    ge_check_array(L, 1);
  options.below = lua_isnil(L, -1) ? NULL : ge_check_handle(L, lua_gettop(L), &ge_feature_kind);
  ge_raise_unless_ok(L, ge_feature_new(rows, &options, ge_push_handle(L, &ge_feature_kind)));
  lua_pushboolean(L, options.disk.io_uring);
  lua_pushboolean(L, options.disk.direct);
  return 3;
}

/* The caller has stopped any loader that drives the feature. */
static int start(lua_State *L) {
  ge_feature *feature = check_feature(L);
  const ge_array *holders = lua_isnoneornil(L, 2) ? NULL : ge_check_array(L, 2);
  ge_policy *policy =
      lua_isnoneornil(L, 3) ? NULL : ge_host_as_policy(ge_check_handle(L, 3, &ge_policy_kind));
  return ge_done(L, ge_feature_start(feature, holders, policy));
}

/* Gives the cache's directory, and a list of its parts. */
static int share(lua_State *L) {
  const ge_cache_memory *memory = NULL;
  ge_raise_unless_ok(L, ge_feature_share(check_feature(L), &memory));
  ge_push_shared(L, &memory->directory);
  lua_newtable(L);
  for (int i = 0; i < memory->count; i++) {
    ge_push_shared(L, &memory->parts[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 2;
}

static int is_claimed(lua_State *L) {
  lua_pushboolean(L, ge_feature_is_claimed(check_feature(L)));
  return 1;
}

static int next_use(lua_State *L) {
  ge_push_shared(L, ge_feature_next_use(check_feature(L)));
  return 1;
}

static int totals(lua_State *L) { return ge_push_counts(L, ge_feature_totals(check_feature(L))); }

/* The host checks ids. If argument 2 is on the feature's GPU, this replaces it with a copy in staging memory,
 * which takes one wait to fill and none to send back. */
static void stage_ids(lua_State *L, ge_route route) {
  const ge_array *given = ge_check_anywhere(L, 2);
  if (!route.gpu || ge_gpu_of(given) != route.gpu)
    return;
  route.queue = GE_COMPUTING;
  ge_array *staged = ge_push_array(L);
  ge_raise_unless_ok(L, ge_gpu_rows_new(route, GE_STAGING, given, given->dtype, given->shape[0], staged));
  ge_raise_unless_ok(L, ge_gpu_copy(route, staged, given));
  lua_replace(L, 2);
}

/* Orders gathered rows before the script's work. It may write to a pinned table at once, so that is a wait.
 */
static ge_status hand_over(const ge_feature_options *options) {
  ge_route route = options->route;
  if (options->in_place.buffer && ge_buffer_is_window(options->in_place.buffer))
    return GE_ON(route.gpu, drain, route.queue);
  return route.gpu ? ge_gpu_order(route.gpu, route.queue, GE_COMPUTING) : GE_OK;
}

/* Pushes argument 2 as ids. Repeats matter only to a cache, and argument 3 says that there are none. */
static ge_array *push_request_ids(lua_State *L, const ge_feature *feature, int64_t *span) {
  int64_t rows = ge_feature_row_count(feature);
  bool may_repeat = ge_feature_options_of(feature)->capacity > 0 && !lua_toboolean(L, 3);
  ge_array *ids = ge_push_ids(L, 2, rows, "id", rows > INT32_MAX ? GE_I64 : GE_I32);
  *span = may_repeat ? ids->shape[0] : 0;
  return ids;
}

static int foresee(lua_State *L) {
  ge_feature *feature = check_unclaimed(L);
  int64_t span = 0;
  ge_array *ids = push_request_ids(L, feature, &span);
  ge_request request;
  ge_status status = ge_request_new(ids, span, &request);
  if (status == GE_OK)
    status = ge_feature_foresee(feature, &request);
  ge_request_release(&request);
  ge_array_release(ids);
  return ge_done(L, status);
}

/* With a step, the gather drives the policy. Gives the rows, the seconds spent planning, and the counts. */
static int gather(lua_State *L) {
  bool drives = lua_istable(L, 4);
  ge_feature *feature = drives ? check_unclaimed(L) : check_feature(L);
  ge_step step = {0};
  if (drives)
    step = (ge_step){(uint32_t)ge_integer_field(L, 4, "epoch", 0, UINT32_MAX),
                     ge_flag_field(L, 4, "begins_epoch"), ge_flag_field(L, 4, "ends_epoch")};
  drives = drives && ge_feature_is_dynamic(feature);
  int64_t span = 0;
  stage_ids(L, ge_feature_options_of(feature)->route);
  ge_array *ids = push_request_ids(L, feature, &span), *rows = ge_push_array(L);

  ge_request request;
  ge_plan plan = {0};
  ge_counts counts = {0};
  ge_status status = ge_request_new(ids, span, &request);
  double before = ge_now();
  if (status == GE_OK && drives)
    status = ge_feature_plan(feature, &request, step, &plan);
  double seconds = drives ? ge_now() - before : 0;
  if (status == GE_OK)
    status =
        ge_feature_gather(feature, ge_workers_shared(), &request, drives ? &plan : NULL, NULL, rows, &counts);
  if (status != GE_OK && drives)
    ge_feature_rewind(feature);
  if (status == GE_OK)
    status = hand_over(ge_feature_options_of(feature));
  ge_plan_release(&plan);
  ge_request_release(&request);
  ge_array_release(ids);
  ge_raise_unless_ok(L, status);
  lua_pushnumber(L, seconds);
  return 2 + ge_push_counts(L, counts);
}

/* Gives a batch's nodes without the repeats among its first `span`. */
static int distinct(lua_State *L) {
  int64_t span = ge_check_integer(L, 2, 0, ge_check_anywhere(L, 1)->shape[0], "span");
  ge_array *ids = ge_push_ids(L, 1, INT32_MAX, "node", GE_I32), *result = ge_push_array(L);
  ge_request request;
  ge_status status = ge_request_new(ids, span, &request);
  if (status == GE_OK)
    status = ge_array_clone(&request.distinct, result);
  ge_request_release(&request);
  ge_array_release(ids);
  return ge_give(L, status);
}

const luaL_Reg ge_feature_functions[] = {{"feature", new_feature},
                                         {"feature_start", start},
                                         {"feature_is_claimed", is_claimed},
                                         {"feature_next_use", next_use},
                                         {"feature_totals", totals},
                                         {"feature_foresee", foresee},
                                         {"feature_gather", gather},
                                         {"feature_share", share},
                                         {"distinct", distinct},
                                         {NULL, NULL}};
