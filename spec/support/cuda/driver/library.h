// What the stand-in driver offers to other stand-in libraries.
#pragma once

#include <cuda.h>

#include <functional>
#include <vector>

#include "emulator/range.h"

namespace rig {

struct Access {
  Range range;
  bool writes;
};

// Queues `work` as if it were a kernel of context `owner` that touches exactly `accesses`. Counts as one
// call.
[[gnu::visibility("default")]] CUresult launch_library_work(const char *name, CUcontext owner,
                                                            CUstream stream, std::vector<Access> accesses,
                                                            std::function<void()> work);

} // namespace rig
