/* Lets one definition serve C and CUDA. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GE_INLINE static __host__ __device__ __forceinline__
#else
#define GE_INLINE static inline
#endif
