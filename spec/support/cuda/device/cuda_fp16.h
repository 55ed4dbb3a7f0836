// Takes the place of the toolkit's header: conversions only, no half arithmetic.
#pragma once

struct __half {
  _Float16 value;
};
using half = __half;

inline __half __ushort_as_half(unsigned short bits) { return __builtin_bit_cast(__half, bits); }
inline unsigned short __half_as_ushort(__half x) { return __builtin_bit_cast(unsigned short, x); }
inline float __half2float(__half x) { return x.value; }
// The GPU narrows every NaN to one pattern.
inline __half __float2half_rn(float x) { return x != x ? __ushort_as_half(0x7FFF) : __half{_Float16(x)}; }
inline __half __float2half(float x) { return __float2half_rn(x); }
