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

static int new_loader(lua_State *L) {
  luaL_checktype(L, 3, LUA_TTABLE);
  luaL_checktype(L, 4, LUA_TTABLE);
  ge_recipe recipe = {.sampler = ge_check_handle(L, 1, &ge_sampler_kind),
                      .batch_size = ge_integer_field(L, 4, "batch_size", 1, INT32_MAX),
                      .shuffle = ge_flag_field(L, 4, "shuffle"),
                      .drop_last = ge_flag_field(L, 4, "drop_last"),
                      .presample = ge_flag_field(L, 4, "presample"),
                      .route = ge_route_field(L, 4),
                      .column_count = (int)lua_objlen(L, 3)};
  int threads = (int)ge_integer_field(L, 4, "threads", 1, 1024);
  int depth = (int)ge_integer_field(L, 4, "depth", 0, 1024);
  recipe.seeds = *ge_push_ids(L, 2, ge_sampler_graph(recipe.sampler)->node_count, "seed", GE_I32);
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

static int claim(lua_State *L) {
  ge_loader *loader = check_loader(L);
  lua_pushboolean(L, ge_loader_claim(loader, luaL_checkstring(L, 2)));
  return 1;
}

static uint32_t check_epoch(lua_State *L) { return (uint32_t)ge_check_integer(L, 2, 1, INT32_MAX, "epoch"); }

static int start(lua_State *L) {
  ge_loader *loader = check_loader(L);
  ge_loader_start(loader, check_epoch(L));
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
  uint32_t epoch = check_epoch(L),
           index = (uint32_t)ge_check_integer(L, 3, 1, ge_loader_length(loader), "batch");
  return ge_give(L, ge_loader_batch(loader, epoch, index, ge_push_handle(L, &ge_batch_kind)));
}

const luaL_Reg ge_loader_functions[] = {{"loader", new_loader},
                                        {"loader_length", length},
                                        {"loader_claim", claim},
                                        {"loader_start", start},
                                        {"loader_next", next},
                                        {"loader_batch", batch},
                                        {NULL, NULL}};
