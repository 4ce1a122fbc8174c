/* The operations that the compiler and the runtime supply to device code, and the macros with
 * which the other headers declare functions over them. */
#ifndef POLYLIFT_PRIMITIVES_H
#define POLYLIFT_PRIMITIVES_H

#include <stddef.h>

/* With no debug records of its own, an inlined body takes the line of the user's call. */
#define __POLYLIFT_INLINE inline __attribute__((always_inline, nodebug))
#define __POLYLIFT_DEVICE static __device__ __POLYLIFT_INLINE

/* Programs define their own atomicAdd(double *), min or __shfl_down for GPUs or toolkits that lack
 * them. CUDA's functions are therefore templates, to which a program's plain function is preferred
 * without a clash. The parameter's private type keeps min<long>(a, b) from matching it. */
enum __polylift_overridable { __polylift_builtin };
#define __POLYLIFT_OVERRIDABLE template <__polylift_overridable = __polylift_builtin>
#define __POLYLIFT_API __POLYLIFT_OVERRIDABLE __device__ __POLYLIFT_INLINE
#define __POLYLIFT_HOST_API __POLYLIFT_OVERRIDABLE __host__ inline
#define __POLYLIFT_COMMON_API __POLYLIFT_OVERRIDABLE __host__ __device__ __POLYLIFT_INLINE

/* The device's overload of a C library function is no template, so that host code can still pass
 * `sqrtf` to an algorithm. enable_if lets a program define the same function; as with nvcc, that
 * definition is ignored. */
#define __POLYLIFT_LIBC __POLYLIFT_DEVICE __attribute__((enable_if(true, "")))

/* Opens a body in which each operation is rounded by itself, whatever the command line says. */
#define __POLYLIFT_EXACT _Pragma("clang fp contract(off) reassociate(off) reciprocal(off)")

/* Declares an operation of the math library: numbers in, one number out. */
#define __POLYLIFT_MATH_OP(T, name, ...) \
  extern "C" __device__ __attribute__((const, nothrow)) T __polylift_math_##name(__VA_ARGS__);

extern "C" {
__device__ __attribute__((const, nothrow)) unsigned __polylift_lane_id();
__device__ unsigned __polylift_shuffle(unsigned members, unsigned value, unsigned source_lane);
__device__ unsigned __polylift_ballot(unsigned members, unsigned predicate);
__device__ unsigned __polylift_match_any(unsigned members, unsigned long long value);
__device__ unsigned __polylift_active_mask();
__device__ void __polylift_sync_warp(unsigned members);

__device__ void *__polylift_rt_malloc(size_t bytes);
__device__ void __polylift_rt_free(void *pointer);
__device__ long long __polylift_rt_clock();
__device__ void __polylift_rt_nanosleep(unsigned nanoseconds);
__device__ __attribute__((noreturn)) void __polylift_rt_assert_fail(
    const char *expression, const char *file, unsigned line, const char *function, unsigned block_x,
    unsigned block_y, unsigned block_z, unsigned thread_x, unsigned thread_y, unsigned thread_z);
}

namespace __polylift {

__POLYLIFT_DEVICE unsigned to_bits(float x) { return __builtin_bit_cast(unsigned, x); }
__POLYLIFT_DEVICE unsigned long long to_bits(double x) {
  return __builtin_bit_cast(unsigned long long, x);
}
__POLYLIFT_DEVICE float from_bits(unsigned bits) { return __builtin_bit_cast(float, bits); }
__POLYLIFT_DEVICE double from_bits(unsigned long long bits) {
  return __builtin_bit_cast(double, bits);
}

template <class T> __POLYLIFT_DEVICE bool sign_of(T x) { return to_bits(x) >> (8 * sizeof(T) - 1); }

/* Both sides are evaluated, so unlike ?: around arithmetic this leaves no branch behind. */
template <class T> __POLYLIFT_DEVICE T select(bool condition, T chosen, T otherwise) {
  return condition ? chosen : otherwise;
}

template <class T> __POLYLIFT_DEVICE T clamp(T x, T low, T high) {
  return __builtin_elementwise_min(__builtin_elementwise_max(x, low), high);
}

} // namespace __polylift

#endif
