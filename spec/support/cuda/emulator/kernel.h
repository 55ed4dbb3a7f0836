// One entry of the kernel table. Plain data, because library code instantiated beside the kernels would be
// instrumented and might then be linked into the driver.
#pragma once

#include <stddef.h>

namespace rig {

constexpr int max_parameters = 64;
constexpr size_t max_parameter_bytes = 4096;
constexpr size_t max_shared_bytes = 99 << 10;
constexpr unsigned max_block_threads = 1024;

struct PtxParameter {
  size_t offset, size;
};

struct HostParameter {
  size_t size;
  bool is_pointer;
};

struct Kernel {
  const char *name;
  void (*run_thread)(const char *arguments, const PtxParameter *parameters);
  const HostParameter *host_parameters; // ends with a size of zero
  unsigned max_threads;
  size_t static_shared_bytes, parameter_bytes;
  PtxParameter parameters[max_parameters + 1]; // ends with a size of zero
};

extern const Kernel kernels[]; // ends with a null name

// The calling host thread's copy of what every `extern __shared__` array names.
char *dynamic_shared();

} // namespace rig
