/* As many floats as a register holds. */
#pragma once

#include "kernels/cpu/lanes.h"

#ifdef __AVX2__
enum { VECTOR_FLOATS = 8 };
#else
enum { VECTOR_FLOATS = 4 };
#endif

typedef float vector __attribute__((vector_size(VECTOR_FLOATS * sizeof(float)), aligned(4), may_alias));

#define ALWAYS_INLINE static inline __attribute__((always_inline))
/* An array of vectors stays in registers only if the loops over it are unrolled. */
#define UNROLLED _Pragma("GCC unroll 16")
