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

static inline vector in_every_lane(float value) { return value - (vector){0}; }

static inline vector multiply_add(vector a, vector b, vector sum) {
#ifdef __FMA__
  return _mm256_fmadd_ps(a, b, sum);
#else
  return a * b + sum;
#endif
}
