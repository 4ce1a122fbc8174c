/* make_float4 and the other constructors of the vector types, for C and C++. */
#ifndef __VECTOR_FUNCTIONS_H__
#define __VECTOR_FUNCTIONS_H__

#include "vector_types.h"

#ifdef __clang__
#define __POLYLIFT_MAKER static __inline__ __host__ __device__ __attribute__((nodebug))
#else
#define __POLYLIFT_MAKER static __inline__
#endif

#define __POLYLIFT_MAKE(name, parameters, ...)   \
  __POLYLIFT_MAKER name make_##name parameters { \
    name v = {__VA_ARGS__};                      \
    return v;                                    \
  }

#define __POLYLIFT_MAKE_ALL(name, T)                 \
  __POLYLIFT_MAKE(name##1, (T x), x)                 \
  __POLYLIFT_MAKE(name##2, (T x, T y), x, y)         \
  __POLYLIFT_MAKE(name##3, (T x, T y, T z), x, y, z) \
  __POLYLIFT_MAKE(name##4, (T x, T y, T z, T w), x, y, z, w)

#define __POLYLIFT_MAKE_WIDE(name, T)                            \
  __POLYLIFT_MAKE_ALL(name, T)                                   \
  __POLYLIFT_MAKE(name##4_16a, (T x, T y, T z, T w), x, y, z, w) \
  __POLYLIFT_MAKE(name##4_32a, (T x, T y, T z, T w), x, y, z, w)

__POLYLIFT_MAKE_ALL(char, signed char)
__POLYLIFT_MAKE_ALL(uchar, unsigned char)
__POLYLIFT_MAKE_ALL(short, short)
__POLYLIFT_MAKE_ALL(ushort, unsigned short)
__POLYLIFT_MAKE_ALL(int, int)
__POLYLIFT_MAKE_ALL(uint, unsigned)
__POLYLIFT_MAKE_ALL(float, float)
__POLYLIFT_MAKE_WIDE(long, long)
__POLYLIFT_MAKE_WIDE(ulong, unsigned long)
__POLYLIFT_MAKE_WIDE(longlong, long long)
__POLYLIFT_MAKE_WIDE(ulonglong, unsigned long long)
__POLYLIFT_MAKE_WIDE(double, double)

#undef __POLYLIFT_MAKE_WIDE
#undef __POLYLIFT_MAKE_ALL
#undef __POLYLIFT_MAKE
#undef __POLYLIFT_MAKER

#endif
