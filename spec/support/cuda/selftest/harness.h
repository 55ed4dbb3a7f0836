// Each case runs in a process of its own, with device 0 current and the module loaded.
#pragma once

#include <cuda.h>
#include <string.h>

#include <functional>
#include <vector>

extern "C" {
#include "rig.h"
}

#define JOIN(a, b) a##b
#define CASE_AT(line, name)                                                                                  \
  static void JOIN(case_, line)();                                                                           \
  static const bool JOIN(added_, line) = add_case(name, JOIN(case_, line));                                  \
  static void JOIN(case_, line)()
#define CASE(name) CASE_AT(__LINE__, name)

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define OK(call) EXPECT((call) == 0)
// A case fails on any violation that it has not claimed with this.
#define REFUSED(call, code, words) EXPECT((call) == (code) && claim_violation(words))

bool add_case(const char *name, void (*run)());
void expect(bool holds, const char *text, const char *file, int line);
bool claim_violation(const char *words);
// Clears a fault with rig_reset.
void recover();

using Ints = std::vector<int>;

constexpr int poison = int(0xFFE5FFE5);
constexpr unsigned register_flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
constexpr const char *schedules[] = {"forward", "reverse", "lockstep", "random"};

extern CUcontext context;
extern CUmodule module;
extern CUstream stream;

// Pushes a device's context and points the three variables above at it.
void enter_device(int device);

CUfunction kernel(const char *name);
CUstream new_stream();
CUevent recorded_event(CUstream on);
CUdeviceptr fresh_ints(size_t count);
CUdeviceptr upload(const Ints &values);
Ints download(CUdeviceptr address, size_t count);
int *pinned_ints(size_t count, int value);
int *mapped_page();
CUdeviceptr address_of(const void *host);

// Runs `body` in a forked child and returns its wait status.
int in_child(const std::function<void()> &body);

struct Shape {
  unsigned blocks, threads, shared_bytes = 0;
  CUstream on = stream;
};

struct Arguments {
  std::vector<char> bytes;
  size_t size = 0;
  void *extra[5] = {CU_LAUNCH_PARAM_BUFFER_POINTER, nullptr, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                    CU_LAUNCH_PARAM_END};

  template <class... Values> explicit Arguments(Values... values) {
    (append(values), ...);
    extra[1] = bytes.data();
  }

  template <class T> void append(T value) {
    size = (size + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    bytes.resize(size);
    memcpy(&bytes[size - sizeof(T)], &value, sizeof(T));
  }
};

template <class... Values> CUresult launch(const char *name, Shape shape, Values... values) {
  Arguments arguments(values...);
  return cuLaunchKernel(kernel(name), shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes, shape.on,
                        nullptr, sizeof...(values) ? arguments.extra : nullptr);
}

template <class... Values> CUresult run(const char *name, Shape shape, Values... values) {
  OK(launch(name, shape, values...));
  return cuStreamSynchronize(shape.on);
}
