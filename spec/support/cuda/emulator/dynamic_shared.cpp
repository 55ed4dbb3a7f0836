// Gives every `extern __shared__` array the same storage. Apart from the kernels, which give each its own
// type.
#include "emulator/kernel.h"

extern "C" {
alignas(128) __thread char rig_dynamic_shared[rig::max_shared_bytes];

#define RIG_KERNEL(...)
#define RIG_DYNAMIC_SHARED(name)                                                                             \
  extern __thread char name[rig::max_shared_bytes] __attribute__((alias("rig_dynamic_shared")));
#include "ptx_table.inc"
}

char *rig::dynamic_shared() { return rig_dynamic_shared; }
