#include "engine/bind/message.h"

#include <string.h>

void ge_message_add_number(ge_message *message, int type, double number) {
  message->values[message->count++] = (ge_value){.type = type, .number = number};
}

void ge_message_add_array(ge_message *message, const ge_array *array) {
  message->values[message->count++] =
      (ge_value){.type = array->buffer ? LUA_TUSERDATA : LUA_TNIL, .array = ge_array_share(array)};
}

static ge_status read_value(lua_State *L, int at, ge_message *message) {
  int type = lua_type(L, at);
  const ge_array *array = luaL_testudata(L, at, "gengine.array");
  ge_graph **graph = luaL_testudata(L, at, ge_graph_kind.name);
  if (array) {
    ge_message_add_array(message, array);
  } else if (graph && *graph) {
    message->values[message->count++] = (ge_value){.type = type, .graph = ge_graph_retain(*graph)};
  } else if (type == LUA_TSTRING) {
    ge_value value = {.type = type};
    const char *text = lua_tolstring(L, at, &value.length);
    if (!(value.text = ge_allocate(value.length + 1)))
      return GE_NO_MEMORY;
    memcpy(value.text, text, value.length);
    message->values[message->count++] = value;
  } else if (type == LUA_TNIL || type == LUA_TBOOLEAN || type == LUA_TNUMBER) {
    ge_message_add_number(message, type, type == LUA_TNUMBER ? lua_tonumber(L, at) : lua_toboolean(L, at));
  } else {
    return ge_fail(GE_BAD_VALUE, "a %s cannot be passed to a policy", lua_typename(L, type));
  }
  return GE_OK;
}

ge_status ge_message_read(lua_State *L, int first, ge_message *message) {
  for (int at = first; at <= lua_gettop(L); at++) {
    if (message->count == GE_MOST_VALUES)
      return ge_fail(GE_BAD_VALUE, "a policy's options hold too many arrays: the limit is about %d",
                     GE_MOST_VALUES - 6);
    GE_TRY(read_value(L, at, message));
  }
  return GE_OK;
}

int ge_message_push(lua_State *L, const ge_message *message) {
  luaL_checkstack(L, message->count + LUA_MINSTACK, "passing values to a policy");
  for (int i = 0; i < message->count; i++) {
    const ge_value *value = &message->values[i];
    if (value->graph) {
      ge_graph **graph = ge_push_handle(L, &ge_graph_kind);
      *graph = ge_graph_retain(value->graph);
    } else if (value->type == LUA_TSTRING) {
      lua_pushlstring(L, value->text, value->length);
    } else if (value->type == LUA_TNUMBER) {
      lua_pushnumber(L, value->number);
    } else if (value->type == LUA_TBOOLEAN) {
      lua_pushboolean(L, value->number != 0);
    } else {
      ge_push_shared(L, &value->array);
    }
  }
  return message->count;
}

void ge_message_clear(ge_message *message) {
  for (int i = 0; i < message->count; i++) {
    ge_free(message->values[i].text);
    ge_array_release(&message->values[i].array);
    ge_graph_release(message->values[i].graph);
  }
  message->count = 0;
}
