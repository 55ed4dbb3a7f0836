// Lets plain CUDA C compile for the host. Include it before any kernel.
#pragma once

// System headers come first, because they would react to the macros below.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <type_traits>

#include "emulator/thread.h"

// Code shared with the CPU must take its device branch here, or that branch would go untested.
#define __CUDACC__ 1
#define __CUDA_ARCH__ 900

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)

// Unlike `static`, this may follow `extern`, and it gathers every shared variable in one segment that can be
// poisoned. All fibers of a block run on one host thread, so they see one copy.
#define __shared__ thread_local

#include "device/vectors.h"

using rig::blockDim;
using rig::blockIdx;
using rig::gridDim;
using rig::threadIdx;
constexpr int warpSize = rig::warp_size;

#include "device/atomics.h"
#include "device/collectives.h"
#include "device/intrinsics.h"
