// Primary contexts, each thread's stack of them, and peer access.
#include <pthread.h>

#include <algorithm>

#include "driver/driver.h"

using namespace rig;

using ContextStack = std::vector<Context *>;

// Not thread_local: this library's thread-local segment is the kernels' shared memory, and gets poisoned.
static ContextStack &context_stack() {
  static const pthread_key_t key = [] {
    pthread_key_t created;
    pthread_key_create(&created, [](void *stack) { delete static_cast<ContextStack *>(stack); });
    return created;
  }();
  if (!pthread_getspecific(key))
    pthread_setspecific(key, new ContextStack);
  return *static_cast<ContextStack *>(pthread_getspecific(key));
}

static CUdevice device_of(const Context *context) { return context - driver.contexts; }

Context *rig::current_context() { return context_stack().empty() ? nullptr : context_stack().back(); }

CUresult rig::find_context(CUcontext handle, Context **context) {
  for (Context &candidate : driver.contexts)
    if (handle == reinterpret_cast<CUcontext>(&candidate) && candidate.retained) {
      *context = &candidate;
      return CUDA_SUCCESS;
    }
  return refuse(CUDA_ERROR_INVALID_CONTEXT, "%p is not a retained context", handle);
}

static bool owns_anything(const Context *context) {
  auto any = [](const auto &table, auto owned) { return std::any_of(table.begin(), table.end(), owned); };
  return any(driver.allocations, [&](auto &entry) { return entry.second.context == context; }) ||
         any(driver.streams, [&](auto &entry) { return entry.second->context == context; }) ||
         any(driver.events, [&](auto &entry) { return entry.second.context == context; }) ||
         any(driver.modules, [&](auto &entry) { return entry.second == context; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
  return call(__func__, needs_init, [&] {
    RIG_TRY(check_device(device));
    Context &context = driver.contexts[device];
    if (context.retained++ == 0)
      context.null_stream = std::make_shared<Stream>(Stream{&context, {}});
    *handle = reinterpret_cast<CUcontext>(&context);
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, needs_init | always_acts, [&] {
    if (device < 0 || device >= max_devices || !driver.contexts[device].retained)
      return refuse(CUDA_ERROR_INVALID_CONTEXT, "the context of device %d is not retained", device);
    Context &context = driver.contexts[device];
    if (--context.retained > 0)
      return CUDA_SUCCESS;
    wait_for_context(&context);
    context.peers.clear();
    for (Context &other : driver.contexts)
      other.peers.erase(&context);
    // A real driver would free them, but here they stay, to be counted as leaks.
    if (owns_anything(&context))
      return refuse(CUDA_SUCCESS, "the last release leaves memory, streams, events or modules behind");
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return call(__func__, needs_init, [&] {
    Context *context = nullptr;
    RIG_TRY(find_context(handle, &context));
    context_stack().push_back(context);
    driver.pushed_contexts++;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPopCurrent(CUcontext *handle) {
  return call(__func__, needs_init | always_acts, [&] {
    if (!current_context())
      return refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
    if (handle)
      *handle = reinterpret_cast<CUcontext>(current_context());
    context_stack().pop_back();
    driver.pushed_contexts--;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call(__func__, needs_init, [&] {
    Context *context = nullptr;
    if (handle)
      RIG_TRY(find_context(handle, &context));
    ContextStack &stack = context_stack();
    driver.pushed_contexts += (context != nullptr) - !stack.empty();
    if (!stack.empty())
      stack.pop_back();
    if (context)
      stack.push_back(context);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
  return call(__func__, needs_init, [&] {
    *handle = reinterpret_cast<CUcontext>(current_context());
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return call(__func__, needs_context, [&] {
    *device = device_of(current_context());
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSynchronize() {
  return call(__func__, needs_context | always_acts, [&] {
    wait_for_context(current_context());
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return call(__func__, needs_context, [&] {
    Context *context = current_context(), *peer;
    RIG_TRY(find_context(handle, &peer));
    if (flags)
      return refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (!peer_link(device_of(context), device_of(peer)))
      return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    return context->peers.insert(peer).second ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  });
}

// A real driver allows these three, but each would break another library that shares the process.

static CUresult forbid(const char *name, const char *reason) {
  return call(name, needs_init, [&] { return refuse(CUDA_ERROR_NOT_PERMITTED, "%s", reason); });
}

CUresult cuCtxCreate(CUcontext *, CUctxCreateParams *, unsigned, CUdevice) {
  return forbid(__func__, "retain the primary context instead");
}

CUresult cuDevicePrimaryCtxReset(CUdevice) { return forbid(__func__, "others may use the primary context"); }

CUresult cuCtxDisablePeerAccess(CUcontext) { return forbid(__func__, "others may rely on peer access"); }
