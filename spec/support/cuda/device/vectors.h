// CUDA's vector types, with its alignments, so that a misaligned wide access is noticed.
#pragma once

#define RIG_VECTORS(name, T)                                                                                 \
  struct alignas(2 * sizeof(T)) name##2 {                                                                    \
    T x, y;                                                                                                  \
  };                                                                                                         \
  struct name##3 {                                                                                           \
    T x, y, z;                                                                                               \
  };                                                                                                         \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 {                                               \
    T x, y, z, w;                                                                                            \
  };                                                                                                         \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                                 \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                         \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

RIG_VECTORS(char, signed char)
RIG_VECTORS(uchar, unsigned char)
RIG_VECTORS(short, short)
RIG_VECTORS(ushort, unsigned short)
RIG_VECTORS(int, int)
RIG_VECTORS(uint, unsigned)
RIG_VECTORS(long, long)
RIG_VECTORS(ulong, unsigned long)
RIG_VECTORS(longlong, long long)
RIG_VECTORS(ulonglong, unsigned long long)
RIG_VECTORS(float, float)
RIG_VECTORS(double, double)

#undef RIG_VECTORS
