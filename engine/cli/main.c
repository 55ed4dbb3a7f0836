/* The gengine command. It only starts Lua: the commands are in gengine.cli. */
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/gengine.h"

typedef struct invocation {
  int count;
  char **arguments;
  int exit_code;
} invocation;

/* The first Ctrl-C asks the engine to stop. A second one before that is noticed exits. */
static void on_interrupt(int signal_number) {
  if (ge_interrupt()) // NOLINT(bugprone-signal-handler): it only exchanges a lock-free atomic
    _exit(128 + signal_number);
}

static int run(lua_State *L) {
  invocation *call = lua_touserdata(L, 1);
  luaL_openlibs(L);
  luaL_loadstring(L, "package.preload.gengine = ...\n"
                     "require 'gengine'\n"
                     "return require('gengine.cli').main(select(2, ...))");
  lua_pushcfunction(L, luaopen_gengine);
  lua_newtable(L);
  for (int i = 0; i < call->count; i++) {
    lua_pushstring(L, call->arguments[i]);
    lua_rawseti(L, -2, i);
  }
  lua_call(L, 2, 1);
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
  if (!L || lua_cpcall(L, run, &call) != 0)
    fprintf(stderr, "gengine: %s\n", L ? lua_tostring(L, -1) : "out of memory");
  if (L)
    lua_close(L);
  return call.exit_code;
}
