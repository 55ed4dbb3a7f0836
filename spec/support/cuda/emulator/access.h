// Decides which memory a running kernel may touch.
#pragma once

#include "emulator/grid.h"

namespace rig {

// Call on the host thread that will run the launch.
void begin_access_checks(const Launch &launch);

void poison_shared_memory();

} // namespace rig
