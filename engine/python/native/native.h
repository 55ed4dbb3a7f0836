/* The extension gengine._native. It uses Python's stable ABI, so one build serves every version from 3.10.
 * Every function here needs the GIL. */
#pragma once

#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <lauxlib.h>

#include "engine/python/bridge.h"

typedef struct py_array {
  PyObject head;
  ge_array array;
  pid_t process;
} py_array;

/* A Lua value that Python holds. */
typedef struct py_handle {
  PyObject head;
  int reference, generation;
  pid_t process;
} py_handle;

extern PyType_Spec array_spec, handle_spec;
extern PyTypeObject *array_type, *handle_type;

/* Sets the exception of a status, and gives NULL. */
PyObject *raise_status(ge_status status, const char *message);

/* Takes over `array`. */
PyObject *new_array(ge_array array);
PyObject *from_capsule(PyObject *module, PyObject *capsule);

/* These run under a protected call. They give false or NULL with an exception set. */
bool push_value(lua_State *L, PyObject *value, int depth);
PyObject *read_value(lua_State *L, int at, int depth);
bool push_handle(lua_State *L, const py_handle *handle);
PyObject *new_handle(lua_State *L, int at);

/* Each takes the name of a function of gengine.python, and its arguments. */
PyObject *call(PyObject *module, PyObject *arguments);

void prepare_for_forks(void);

static inline void free_object(PyObject *object) {
  PyTypeObject *type = Py_TYPE(object);
  PyObject_Free(object);
  Py_DECREF(type);
}
