/* The Lua state behind the Python package, and the functions that only it has. */
#include "engine/python/bridge.h"

#include "engine/bind/feed.h"
#include "engine/python/forms.h"

static const char pool_type[] = "gengine.python.pool";

static int close_pool(lua_State *L) {
  ge_buffer_pool **pool = luaL_checkudata(L, 1, pool_type);
  ge_buffer_pool_close(*pool);
  *pool = NULL;
  return 0;
}

/* A loop holds one batch while it asks for the next. */
static int new_pool(lua_State *L) {
  ge_buffer_pool **pool = lua_newuserdata(L, sizeof(void *));
  *pool = NULL;
  luaL_setmetatable(L, pool_type);
  return ge_give(L, ge_buffer_pool_new(2, pool));
}

static ge_buffer_pool *check_pool(lua_State *L) {
  return *(ge_buffer_pool **)luaL_checkudata(L, 1, pool_type);
}

static const ge_array *check_ids(lua_State *L, int at) {
  const ge_array *ids = ge_check_array(L, at);
  luaL_argcheck(L, ids->dtype == GE_I32, at, "not i32");
  return ids;
}

static int widen(lua_State *L) {
  ge_buffer_pool *pool = check_pool(L);
  const ge_array *ids = check_ids(L, 2);
  return ge_give(L, ge_widen_ids(pool, ids, ge_push_array(L)));
}

static int edge_index(lua_State *L) {
  ge_buffer_pool *pool = check_pool(L);
  const ge_array *indptr = check_ids(L, 2), *indices = check_ids(L, 3);
  return ge_give(L, ge_edge_index(pool, indptr, indices, ge_push_array(L)));
}

/* For the arrays of a batch, which the engine has finished with. */
static int make_writable(lua_State *L) {
  ge_check_anywhere(L, 1)->readonly = false;
  return 1;
}

static int open_functions(lua_State *L) {
  static const luaL_Reg functions[] = {{"pool", new_pool},
                                       {"widen", widen},
                                       {"edge_index", edge_index},
                                       {"writable", make_writable},
                                       {NULL, NULL}};
  luaL_newmetatable(L, pool_type);
  lua_pushcfunction(L, close_pool);
  lua_setfield(L, -2, "__gc");
  luaL_loadstring(L, "package.loaded['gengine.python.core'] = ...; return require 'gengine.python'");
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  lua_call(L, 1, 1);
  return 1;
}

lua_State *ge_python_open(void) {
  lua_State *L = ge_new_state();
  if (!L)
    return NULL;
  lua_settop(L, 0);
  lua_pushcfunction(L, open_functions);
  if (lua_pcall(L, 0, 1, 0) == 0)
    return L;
  ge_set_error("cannot start Lua: %s", lua_tostring(L, -1));
  lua_close(L);
  return NULL;
}

ge_status ge_python_status_of(const char *message) { return ge_status_of_error(message); }

void ge_python_forget_interrupt(void) { ge_check_interrupt(); }

bool ge_python_hold(lua_State *L, int at, ge_array *array) {
  if (!luaL_testudata(L, at, "gengine.array"))
    return false;
  *array = ge_array_share(ge_check_anywhere(L, at));
  return true;
}

void ge_python_push(lua_State *L, const ge_array *array) { ge_push_shared(L, array); }

void ge_python_release(ge_array *array) { ge_array_release(array); }

const char *ge_python_dtype(const ge_array *array) { return ge_dtype_names[array->dtype]; }
