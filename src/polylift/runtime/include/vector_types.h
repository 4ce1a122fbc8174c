/* CUDA's vector types and dim3, with their documented alignments, for C and C++. */
#ifndef __VECTOR_TYPES_H__
#define __VECTOR_TYPES_H__

#include "host_defines.h"

#define __POLYLIFT_VECTOR(name, T, alignment, ...) \
  typedef struct __align__(alignment) name {       \
    T __VA_ARGS__;                                 \
  } name;

#define __POLYLIFT_VECTORS(name, T)                  \
  __POLYLIFT_VECTOR(name##1, T, sizeof(T), x)        \
  __POLYLIFT_VECTOR(name##2, T, 2 * sizeof(T), x, y) \
  __POLYLIFT_VECTOR(name##3, T, sizeof(T), x, y, z)  \
  __POLYLIFT_VECTOR(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16, x, y, z, w)

#define __POLYLIFT_WIDE_VECTORS(name, T)            \
  __POLYLIFT_VECTORS(name, T)                       \
  __POLYLIFT_VECTOR(name##4_16a, T, 16, x, y, z, w) \
  __POLYLIFT_VECTOR(name##4_32a, T, 32, x, y, z, w)

__POLYLIFT_VECTORS(char, signed char)
__POLYLIFT_VECTORS(uchar, unsigned char)
__POLYLIFT_VECTORS(short, short)
__POLYLIFT_VECTORS(ushort, unsigned short)
__POLYLIFT_VECTORS(int, int)
__POLYLIFT_VECTORS(uint, unsigned)
__POLYLIFT_VECTORS(float, float)
__POLYLIFT_WIDE_VECTORS(long, long)
__POLYLIFT_WIDE_VECTORS(ulong, unsigned long)
__POLYLIFT_WIDE_VECTORS(longlong, long long)
__POLYLIFT_WIDE_VECTORS(ulonglong, unsigned long long)
__POLYLIFT_WIDE_VECTORS(double, double)

#undef __POLYLIFT_WIDE_VECTORS
#undef __POLYLIFT_VECTORS
#undef __POLYLIFT_VECTOR

#if defined(__cplusplus) && __cplusplus >= 201103L
#define __POLYLIFT_CONSTEXPR constexpr
#else
#define __POLYLIFT_CONSTEXPR
#endif

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  __host__ __device__ __POLYLIFT_CONSTEXPR dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1)
      : x(vx), y(vy), z(vz) {}
  __host__ __device__ __POLYLIFT_CONSTEXPR dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __host__ __device__ __POLYLIFT_CONSTEXPR operator uint3() const {
#if __cplusplus >= 201103L
    return uint3{x, y, z};
#else
    uint3 v = {x, y, z};
    return v;
#endif
  }
#endif
} dim3;

#endif
