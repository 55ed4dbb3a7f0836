/* The gengine command. It only starts Lua: the commands are in gengine.cli. */
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine/cli/editor.h"
#include "engine/gengine.h"

typedef struct invocation {
  int count;
  char **arguments;
  int exit_code;
} invocation;

static lua_State *_Atomic running;

/* Raises a pending interrupt in the user's code. The library's own is left to reach a safe point. */
static void check_interrupt(lua_State *L, lua_Debug *place) {
  if (lua_getinfo(L, "S", place) && strncmp(place->source, "@[gengine]", 10) == 0)
    return;
  lua_sethook(L, NULL, 0, 0);
  luaL_loadstring(L, "return require('gengine.core').check_interrupt()");
  lua_call(L, 0, 0);
}

/* The first Ctrl-C stops the engine or the interpreter. A compiled loop runs no hooks, so a second one before
 * the first is noticed exits. */
static void on_interrupt(int signal_number) {
  if (ge_interrupt()) // NOLINT(bugprone-signal-handler): it only exchanges a lock-free atomic
    _exit(128 + signal_number);
  if (running)
    lua_sethook(running, check_interrupt, LUA_MASKCOUNT, 1); // NOLINT(bugprone-signal-handler): made for this
}

static int run(lua_State *L) {
  invocation *call = lua_touserdata(L, 1);
  luaL_openlibs(L);
  luaL_loadstring(L, "package.preload.gengine, package.preload['gengine.editor'] = ...\n"
                     "require 'gengine'\n"
                     "return require('gengine.cli').main(select(3, ...))");
  lua_pushcfunction(L, luaopen_gengine);
  lua_pushcfunction(L, ge_open_editor);
  lua_newtable(L);
  for (int i = 0; i < call->count; i++) {
    lua_pushstring(L, call->arguments[i]);
    lua_rawseti(L, -2, i);
  }
  lua_call(L, 3, 1);
  call->exit_code = (int)lua_tointeger(L, -1);
  return 0;
}

int main(int count, char **arguments) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, NULL);
  /* A file-size limit then fails the write, and the partial file is removed. */
  signal(SIGXFSZ, SIG_IGN);
  setvbuf(stdout, NULL, _IOLBF, 0);
  invocation call = {count, arguments, 1};
  lua_State *L = luaL_newstate();
  running = L;
  if (!L || lua_cpcall(L, run, &call) != 0)
    fprintf(stderr, "gengine: %s\n", L ? lua_tostring(L, -1) : "out of memory");
  running = NULL;
  if (L)
    lua_close(L);
  return call.exit_code;
}
