/* The module gengine.editor: line editing with history, search and completion, through libedit. */
#pragma once

#include <lua.h>

int ge_open_editor(lua_State *L);
