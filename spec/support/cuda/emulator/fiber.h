// Stacks, and a switch between them that makes no system call.
#pragma once

#include "emulator/range.h"

namespace rig {

// A suspended fiber is its stack pointer; its registers lie on that stack.
using Fiber = void *;

// Prepares stack number `stack` (below max_block_threads) to run `entry`, which must not return.
Fiber new_fiber(unsigned stack, void (*entry)());

extern "C" void rig_switch_fiber(Fiber *suspended, Fiber resumed);

Range fiber_stacks();

} // namespace rig
