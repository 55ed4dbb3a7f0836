/* The process's one Lua state, and calls into it. It is never closed, so an exit waits for nothing.
 *
 * One thread at a time has the state. That thread may enter again, as a finalizer or a signal handler does.
 * The GIL guards every variable here. */
#include "engine/python/native/native.h"

#include <pthread.h>
#include <signal.h>

static lua_State *state;
static int functions;  /* the reference of gengine.python */
static int generation; /* counts the states that were lost in a fork */
static PyThread_type_lock turn;
static pthread_t owner;
static int entries;

/* The references of the handles that died while the state was busy. */
static int *dropped;
static size_t dropped_count, dropped_room;

static void after_fork(void) {
  if (entries > 0) {
    state = NULL;
    generation++;
  }
  turn = NULL;
  entries = 0;
  dropped_count = 0;
}

void prepare_for_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

static bool try_to_enter(void) {
  if (!turn || !PyThread_acquire_lock(turn, NOWAIT_LOCK))
    return false;
  owner = pthread_self();
  entries = 1;
  return true;
}

static bool enter(void) {
  enum { SIGNAL_CHECK_MICROSECONDS = 50000 };
  if (entries > 0 && pthread_equal(owner, pthread_self())) {
    entries++;
    return true;
  }
  if (!turn && !(turn = PyThread_allocate_lock()))
    return PyErr_NoMemory();
  while (!try_to_enter()) {
    if (!Py_IsInitialized()) /* the owner is a daemon thread, which will never run again */
      return raise_status(GE_BAD_VALUE, "gengine is busy, and Python is exiting");
    PyThreadState *thread = PyEval_SaveThread();
    bool got = PyThread_acquire_lock_timed(turn, SIGNAL_CHECK_MICROSECONDS, 0) == PY_LOCK_ACQUIRED;
    PyEval_RestoreThread(thread);
    if (got) {
      owner = pthread_self();
      entries = 1;
      break;
    }
    if (PyErr_CheckSignals() < 0)
      return false;
  }
  return true;
}

static void push_function(lua_State *L, const char *name) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, functions);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

static int forget_dropped(lua_State *L) {
  int reference = dropped[--dropped_count];
  push_function(L, "drop");
  lua_rawgeti(L, LUA_REGISTRYINDEX, reference);
  luaL_unref(L, LUA_REGISTRYINDEX, reference);
  lua_call(L, 1, 1);
  if (lua_toboolean(L, -1))
    lua_gc(L, LUA_GCCOLLECT, 0);
  return 0;
}

static void leave(void) {
  while (entries == 1 && dropped_count > 0) {
    if (lua_cpcall(state, forget_dropped, NULL) != 0)
      lua_pop(state, 1);
  }
  if (entries > 0 && --entries == 0)
    PyThread_release_lock(turn);
  ge_python_return_borrowed();
}

static void free_handle(PyObject *object) {
  const py_handle *handle = (py_handle *)object;
  if (dropped_count == dropped_room) {
    int *grown = realloc(dropped, (2 * dropped_room + 16) * sizeof *dropped);
    dropped = grown ? grown : dropped;
    dropped_room = grown ? 2 * dropped_room + 16 : dropped_room;
  }
  /* A child leaves its parent's objects alone: their locks may have been held at the fork. */
  if (handle->process == getpid() && dropped_count < dropped_room) {
    dropped[dropped_count++] = handle->reference;
    if (try_to_enter())
      leave();
  }
  free_object(object);
}

static PyType_Slot handle_slots[] = {{Py_tp_dealloc, free_handle}, {0, NULL}};
PyType_Spec handle_spec = {"gengine._native.Handle", sizeof(py_handle), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, handle_slots};

PyObject *new_handle(lua_State *L, int at) {
  lua_pushvalue(L, at);
  int reference = luaL_ref(L, LUA_REGISTRYINDEX);
  py_handle *made = PyObject_New(py_handle, handle_type);
  if (made) {
    made->reference = reference;
    made->generation = generation;
    made->process = getpid();
  }
  return (PyObject *)made;
}

bool push_handle(lua_State *L, const py_handle *handle) {
  if (handle->generation != generation)
    return raise_status(GE_BAD_VALUE, "this object did not survive a fork during which another thread was "
                                      "using gengine: make a new one in the child");
  lua_rawgeti(L, LUA_REGISTRYINDEX, handle->reference);
  return true;
}

static struct sigaction pythons_action;

static void on_interrupt(int number) {
  ge_interrupt(); // NOLINT(bugprone-signal-handler): it only exchanges a lock-free atomic
  pythons_action.sa_handler(number);
}

/* Ctrl-C ends the engine's call only where Python would raise KeyboardInterrupt. A script with a handler of
 * its own means to go on, so its epoch must not be cut short. */
static bool raises_on_interrupt(void) {
  static PyObject *find_handler, *standard;
  if (gettid() != getpid())
    return false;
  if (!standard) {
    PyObject *signals = PyImport_ImportModule("_signal");
    find_handler = signals ? PyObject_GetAttrString(signals, "getsignal") : NULL;
    standard = find_handler ? PyObject_GetAttrString(signals, "default_int_handler") : NULL;
    Py_XDECREF(signals);
  }
  PyObject *handler = standard ? PyObject_CallFunction(find_handler, "i", SIGINT) : NULL;
  Py_XDECREF(handler);
  PyErr_Clear();
  return handler && handler == standard && sigaction(SIGINT, NULL, &pythons_action) == 0 &&
         !(pythons_action.sa_flags & SA_SIGINFO) && pythons_action.sa_handler != SIG_DFL &&
         pythons_action.sa_handler != SIG_IGN && pythons_action.sa_handler != on_interrupt;
}

/* As lua_pcall. An exception may be set whatever it gives. */
static int call_without_gil(lua_State *L, int count) {
  bool relays = raises_on_interrupt();
  if (relays)
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, NULL);
  int failure = LUA_ERRRUN;
  if (!relays || PyErr_CheckSignals() == 0) {
    PyThreadState *thread = PyEval_SaveThread();
    failure = lua_pcall(L, count, 1, 0);
    PyEval_RestoreThread(thread);
  }
  if (relays) {
    struct sigaction latest;
    sigaction(SIGINT, &pythons_action, &latest);
    if (latest.sa_handler != on_interrupt) /* the handler of another signal has replaced it */
      sigaction(SIGINT, &latest, NULL);
    ge_python_forget_interrupt();
  }
  if (failure && !PyErr_Occurred())
    PyErr_CheckSignals();
  return failure;
}

typedef struct invocation {
  PyObject *arguments, *result;
} invocation;

static int invoke(lua_State *L) {
  invocation *it = lua_touserdata(L, 1);
  PyObject *first = PyTuple_GetItem(it->arguments, 0);
  const char *name = first ? PyUnicode_AsUTF8AndSize(first, NULL) : NULL;
  if (!name)
    return 0;
  int count = (int)PyTuple_Size(it->arguments) - 1;
  push_function(L, name);
  for (int i = 1; i <= count; i++) {
    if (!push_value(L, PyTuple_GetItem(it->arguments, i), 0))
      return 0;
  }
  if (call_without_gil(L, count) != 0)
    return lua_error(L);
  it->result = read_value(L, lua_gettop(L), 0);
  push_function(L, "settle");
  lua_call(L, 0, 0);
  return 0;
}

static PyObject *run(invocation it) {
  if (!enter())
    return NULL;
  if (!state && (state = ge_python_open()))
    functions = luaL_ref(state, LUA_REGISTRYINDEX);
  lua_State *L = state;
  if (!L) {
    raise_status(GE_NO_MEMORY, ge_error());
  } else if (lua_cpcall(L, invoke, &it) != 0) {
    const char *message = lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error in Lua";
    ge_status status = ge_python_status_of(message);
    if (!PyErr_Occurred())
      raise_status(status, message);
    lua_pop(L, 1);
    Py_CLEAR(it.result);
  }
  leave();
  return it.result;
}

PyObject *call(PyObject *module, PyObject *arguments) {
  (void)module;
  return run((invocation){.arguments = arguments});
}
