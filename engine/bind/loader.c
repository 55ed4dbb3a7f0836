#include "engine/loader/loader.h"

#include <stdio.h>

#include "engine/bind/fields.h"

static void release_loader(void *loader) { ge_loader_free(loader); }

const ge_kind ge_loader_kind = {"gengine.loader", release_loader};

static ge_loader *check_loader(lua_State *L) { return ge_check_handle(L, 1, &ge_loader_kind); }

/* Reads the column on top of the stack, and pops it. */
static ge_column pop_column(lua_State *L, const ge_sampler *sampler) {
  static const char *const scopes[] = {"node", "seed", "edge", NULL};
  int at = lua_gettop(L);
  ge_column column = {.reported = ge_flag_field(L, at, "reported")};
  lua_getfield(L, at, "name");
  snprintf(column.name, sizeof column.name, "%s", luaL_checkstring(L, at + 1));
  lua_getfield(L, at, "scope");
  column.scope = (ge_scope)luaL_checkoption(L, at + 2, NULL, scopes);
  lua_getfield(L, at, "feature");
  column.feature = ge_check_handle(L, at + 3, &ge_feature_kind);
  const ge_graph *graph = ge_sampler_graph(sampler);
  bool of_edges = column.scope == GE_OF_EDGES;
  if (ge_feature_row_count(column.feature) != (of_edges ? graph->edge_count : graph->node_count) ||
      (of_edges && !ge_sampler_options_of(sampler)->edge_ids))
    ge_raise(L, "column %s does not fit the graph", column.name);
  lua_settop(L, at - 1);
  return column;
}

static void read_links(lua_State *L, int64_t node_count, ge_link_task *task) {
  ge_array given = *ge_check_array(L, 2);
  luaL_argcheck(L, given.dtype == GE_I32 && given.dims == 2 && given.shape[1] == 2, 2, "not i32 pairs");
  ge_array *ends = ge_push_array(L);
  *ends = ge_array_share(&given);
  ends->dims = 1, ends->shape[0] *= 2;
  ge_push_ids(L, lua_gettop(L), node_count, "node", GE_I32);
  ge_array_release(ends);
  *task = (ge_link_task){.pairs = given,
                         .labels = ge_array_field(L, 4, "labels"),
                         .negatives = ge_integer_field(L, 4, "negatives", 0, INT32_MAX),
                         .strict = ge_flag_field(L, 4, "strict"),
                         .exclude_targets = ge_flag_field(L, 4, "exclude_targets")};
  if (task->labels.buffer &&
      (task->labels.dtype != GE_F32 || ge_array_count(&task->labels) != given.shape[0]))
    ge_raise(L, "the labels do not fit the pairs");
}

/* Takes a sampler, its seeds or pairs, the columns and the options. */
static int new_loader(lua_State *L) {
  luaL_checktype(L, 3, LUA_TTABLE);
  luaL_checktype(L, 4, LUA_TTABLE);
  ge_recipe recipe = {.sampler = ge_check_handle(L, 1, &ge_sampler_kind),
                      .division = {.batch_size = ge_integer_field(L, 4, "batch_size", 1, INT32_MAX),
                                   .world = ge_integer_field(L, 4, "world", 1, 1 << 20),
                                   .drop_last = ge_flag_field(L, 4, "drop_last")},
                      .shuffle = ge_flag_field(L, 4, "shuffle"),
                      .presample = ge_flag_field(L, 4, "presample"),
                      .route = ge_route_field(L, 4),
                      .column_count = (int)lua_objlen(L, 3)};
  recipe.division.rank = ge_integer_field(L, 4, "rank", 0, recipe.division.world - 1);
  int threads = (int)ge_integer_field(L, 4, "threads", 1, 1024);
  int depth = (int)ge_integer_field(L, 4, "depth", 0, 1024);
  int64_t node_count = ge_sampler_graph(recipe.sampler)->node_count;
  if (ge_flag_field(L, 4, "of_links"))
    read_links(L, node_count, &recipe.link);
  else
    recipe.seeds = *ge_push_ids(L, 2, node_count, "seed", GE_I32);
  recipe.division.count = (recipe.seeds.buffer ? recipe.seeds : recipe.link.pairs).shape[0];
  recipe.columns = lua_newuserdata(L, (size_t)recipe.column_count * sizeof(ge_column));
  for (int i = 0; i < recipe.column_count; i++) {
    lua_rawgeti(L, 3, i + 1);
    recipe.columns[i] = pop_column(L, recipe.sampler);
  }
  return ge_give(L, ge_loader_new(&recipe, threads, depth, ge_push_handle(L, &ge_loader_kind)));
}

static int length(lua_State *L) {
  lua_pushnumber(L, (double)ge_loader_length(check_loader(L)));
  return 1;
}

static int reach(lua_State *L) {
  lua_pushnumber(L, (double)ge_loader_reach(check_loader(L)));
  return 1;
}

static int steps_taken(lua_State *L) {
  lua_pushnumber(L, (double)ge_loader_steps_taken(check_loader(L)));
  return 1;
}

static int claim(lua_State *L) {
  ge_loader *loader = check_loader(L);
  lua_pushboolean(L, ge_loader_claim(loader, luaL_checkstring(L, 2)));
  return 1;
}

static uint32_t check_epoch(lua_State *L) { return (uint32_t)ge_check_integer(L, 2, 1, INT32_MAX, "epoch"); }

/* The Lua library has checked that it is a permutation, and holds it. */
static ge_array check_order(lua_State *L, int at, const ge_loader *loader) {
  const ge_array *order = ge_check_array(L, at);
  luaL_argcheck(L, order->dtype == GE_I64 && ge_array_count(order) == ge_loader_division(loader).count, at,
                "not an order");
  return *order;
}

/* Takes the epoch, the steps that are done, and perhaps a list of orders. */
static int start(lua_State *L) {
  ge_loader *loader = check_loader(L);
  uint32_t epoch = check_epoch(L);
  int64_t done = ge_check_integer(L, 3, 0, ge_loader_length(loader), "step");
  ge_array *orders =
      lua_istable(L, 4) ? lua_newuserdata(L, (size_t)ge_loader_reach(loader) * sizeof *orders) : NULL;
  for (int i = 0; orders && i < ge_loader_reach(loader); i++) {
    lua_rawgeti(L, 4, i + 1);
    orders[i] = check_order(L, lua_gettop(L), loader);
    lua_pop(L, 1);
  }
  ge_loader_start(loader, epoch, done, orders);
  return 0;
}

static int next(lua_State *L) {
  ge_loader *loader = check_loader(L);
  ge_batch **batch = ge_push_handle(L, &ge_batch_kind);
  ge_raise_unless_ok(L, ge_loader_next(loader, batch));
  return *batch != NULL;
}

static int batch(lua_State *L) {
  ge_loader *loader = check_loader(L);
  int64_t batches = ge_loader_length(loader) * ge_loader_division(loader).world;
  ge_place place = {check_epoch(L), (uint32_t)ge_check_integer(L, 3, 1, batches, "batch"),
                    lua_isnoneornil(L, 4) ? (ge_array){0} : check_order(L, 4, loader)};
  return ge_give(L, ge_loader_batch(loader, &place, ge_push_handle(L, &ge_batch_kind)));
}

static int graph_pairs(lua_State *L) {
  const ge_graph *graph = ge_check_handle(L, 1, &ge_graph_kind);
  return ge_give(L, ge_graph_pairs(graph, ge_push_array(L)));
}

const luaL_Reg ge_loader_functions[] = {{"loader", new_loader},       {"loader_length", length},
                                        {"loader_reach", reach},      {"loader_steps_taken", steps_taken},
                                        {"loader_claim", claim},      {"loader_start", start},
                                        {"loader_next", next},        {"loader_batch", batch},
                                        {"graph_pairs", graph_pairs}, {NULL, NULL}};
