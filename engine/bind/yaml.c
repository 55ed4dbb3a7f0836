/* Hands libyaml's events to Lua, which builds the document. */
#include <yaml.h>

#include "engine/bind/bind.h"

/* libyaml's time is quadratic in the depth of flow collections. */
enum { DEEPEST = 64 };

static void set_text(lua_State *L, const char *field, const yaml_char_t *text) {
  lua_pushstring(L, (const char *)text);
  lua_setfield(L, -2, field);
}

static void push_event(lua_State *L, const char *kind, size_t line) {
  lua_createtable(L, 0, 4);
  set_text(L, "kind", (const yaml_char_t *)kind);
  lua_pushnumber(L, (double)line + 1);
  lua_setfield(L, -2, "line");
}

/* Pushes the event if it matters, and returns whether it did. */
static bool push_parsed(lua_State *L, const yaml_event_t *event, int *depth) {
  size_t line = event->start_mark.line;
  switch (event->type) {
  case YAML_SCALAR_EVENT:
    push_event(L, event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? "plain" : "quoted", line);
    set_text(L, "anchor", event->data.scalar.anchor);
    set_text(L, "tag", event->data.scalar.tag);
    lua_pushlstring(L, (const char *)event->data.scalar.value, event->data.scalar.length);
    lua_setfield(L, -2, "text");
    return true;
  case YAML_ALIAS_EVENT:
    push_event(L, "alias", line);
    set_text(L, "text", event->data.alias.anchor);
    return true;
  case YAML_SEQUENCE_START_EVENT:
    push_event(L, "list", line);
    set_text(L, "anchor", event->data.sequence_start.anchor);
    ++*depth;
    return true;
  case YAML_MAPPING_START_EVENT:
    push_event(L, "map", line);
    set_text(L, "anchor", event->data.mapping_start.anchor);
    ++*depth;
    return true;
  case YAML_SEQUENCE_END_EVENT:
  case YAML_MAPPING_END_EVENT:
    push_event(L, "end", line);
    --*depth;
    return true;
  default:
    return false;
  }
}

static void push_problem(lua_State *L, const yaml_parser_t *parser, const char *text) {
  size_t line = parser->problem_mark.line;
  /* A byte that is not text is reported by its offset alone. */
  for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
    line += text[i] == '\n';
  push_event(L, "error", line);
  const char *problem = parser->problem ? parser->problem : "out of memory";
  if (parser->context)
    lua_pushfstring(L, "%s %s at line %d", problem, parser->context, (int)parser->context_mark.line + 1);
  else
    lua_pushstring(L, problem);
  lua_setfield(L, -2, "text");
}

/* Gives a list of events, the last of which may be of the kind "error". */
static int events(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_newtable(L);
  yaml_parser_t parser;
  if (!yaml_parser_initialize(&parser))
    ge_raise(L, "out of memory");
  yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
  int count = 0, depth = 0;
  for (bool more = true; more;) {
    yaml_event_t event;
    more = depth <= DEEPEST && yaml_parser_parse(&parser, &event);
    if (more) {
      more = event.type != YAML_STREAM_END_EVENT;
      if (push_parsed(L, &event, &depth))
        lua_rawseti(L, -2, ++count);
      yaml_event_delete(&event);
      continue;
    }
    if (depth > DEEPEST) {
      parser.problem = "nested more than 64 deep";
      parser.problem_mark = parser.mark;
    }
    push_problem(L, &parser, text);
    lua_rawseti(L, -2, ++count);
  }
  yaml_parser_delete(&parser);
  return 1;
}

const luaL_Reg ge_yaml_functions[] = {{"yaml_events", events}, {NULL, NULL}};
