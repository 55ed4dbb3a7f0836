#include "engine/python/native/native.h"

PyTypeObject *array_type, *handle_type;

PyObject *raise_status(ge_status status, const char *message) {
  PyObject *kinds[] = {[GE_BAD_VALUE] = PyExc_ValueError,    [GE_BAD_INDEX] = PyExc_IndexError,
                       [GE_NO_MEMORY] = PyExc_MemoryError,   [GE_IO_ERROR] = PyExc_OSError,
                       [GE_POLICY_ERROR] = PyExc_ValueError, [GE_INTERRUPTED] = PyExc_KeyboardInterrupt,
                       [GE_DEVICE_ERROR] = PyExc_OSError};
  if (status == GE_INTERRUPTED)
    PyErr_SetNone(kinds[status]);
  else
    PyErr_Format(kinds[status], "%s", message);
  return NULL;
}

static PyMethodDef functions[] = {
    {"call", call, METH_VARARGS, "Calls the Lua library without the GIL. Ctrl-C interrupts it."},
    {"from_capsule", from_capsule, METH_O, "An Array over the tensor in a DLPack capsule."},
    {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gengine._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
  PyObject *module = PyModule_Create(&definition);
  if (!module || !(array_type = (PyTypeObject *)PyType_FromSpec(&array_spec)) ||
      !(handle_type = (PyTypeObject *)PyType_FromSpec(&handle_spec)) ||
      PyModule_AddType(module, array_type) < 0 || PyModule_AddType(module, handle_type) < 0 ||
      PyModule_AddStringConstant(module, "version", ge_version()) < 0) {
    Py_XDECREF(module);
    return NULL;
  }
  prepare_for_forks();
  return module;
}
