/* The standard headers that nvcc includes in every program, and the device's new and delete. */
#ifndef POLYLIFT_STANDARD_LIBRARY_H
#define POLYLIFT_STANDARD_LIBRARY_H

#ifdef __CUDA_ARCH__
/* <cmath> writes its overloads with builtins. Where the device's function is not the builtin,
 * send them to it, so that std::exp(x) and expf(x) are one function. */
#define __builtin_fdimf(...) ::fdimf(__VA_ARGS__)
#define __builtin_ilogb(...) ::ilogb(__VA_ARGS__)
#define __builtin_ilogbf(...) ::ilogbf(__VA_ARGS__)
#define __builtin_ldexp(...) ::ldexp(__VA_ARGS__)
#define __builtin_ldexpf(...) ::ldexpf(__VA_ARGS__)
#define __builtin_llrint(...) ::llrint(__VA_ARGS__)
#define __builtin_llrintf(...) ::llrintf(__VA_ARGS__)
#define __builtin_llround(...) ::llround(__VA_ARGS__)
#define __builtin_llroundf(...) ::llroundf(__VA_ARGS__)
#define __builtin_logb(...) ::logb(__VA_ARGS__)
#define __builtin_logbf(...) ::logbf(__VA_ARGS__)
#define __builtin_lrint(...) ::lrint(__VA_ARGS__)
#define __builtin_lrintf(...) ::lrintf(__VA_ARGS__)
#define __builtin_lround(...) ::lround(__VA_ARGS__)
#define __builtin_lroundf(...) ::lroundf(__VA_ARGS__)
#define __builtin_scalbln(...) ::scalbln(__VA_ARGS__)
#define __builtin_scalblnf(...) ::scalblnf(__VA_ARGS__)
#define __builtin_scalbn(...) ::scalbn(__VA_ARGS__)
#define __builtin_scalbnf(...) ::scalbnf(__VA_ARGS__)
#ifdef __POLYLIFT_FAST_MATH__
#define __builtin_cosf(...) ::cosf(__VA_ARGS__)
#define __builtin_expf(...) ::expf(__VA_ARGS__)
#define __builtin_log10f(...) ::log10f(__VA_ARGS__)
#define __builtin_log2f(...) ::log2f(__VA_ARGS__)
#define __builtin_logf(...) ::logf(__VA_ARGS__)
#define __builtin_powf(...) ::powf(__VA_ARGS__)
#define __builtin_sinf(...) ::sinf(__VA_ARGS__)
#define __builtin_tanf(...) ::tanf(__VA_ARGS__)
#endif
#endif

/* What libstdc++'s own checks call, if they are on, as in std::array's operator[]. */
namespace std {
__POLYLIFT_DEVICE __attribute__((noreturn)) void
__glibcxx_assert_fail(const char *file, int line, const char *function, const char *condition) {
  __assert_fail(condition, file, line, function);
}
} // namespace std

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <new>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <utility>

#if __cplusplus >= 201103L
#define __POLYLIFT_NOEXCEPT noexcept
#else
#define __POLYLIFT_NOEXCEPT throw()
#endif
#define __POLYLIFT_OPERATOR __device__ __POLYLIFT_INLINE

/* Device code has no exceptions: an exhausted heap gives a null pointer. */
#define __POLYLIFT_ALLOCATION(new_, delete_)                                                      \
  __POLYLIFT_OPERATOR void *operator new_(size_t bytes) { return malloc(bytes + !bytes); }        \
  __POLYLIFT_OPERATOR void *operator new_(size_t bytes, const std::nothrow_t &)                   \
      __POLYLIFT_NOEXCEPT {                                                                       \
    return malloc(bytes + !bytes);                                                                \
  }                                                                                               \
  __POLYLIFT_OPERATOR void operator delete_(void *pointer) __POLYLIFT_NOEXCEPT { free(pointer); } \
  __POLYLIFT_OPERATOR void operator delete_(void *pointer, size_t) __POLYLIFT_NOEXCEPT {          \
    free(pointer);                                                                                \
  }                                                                                               \
  __POLYLIFT_OPERATOR void *operator new_(size_t, void *place) __POLYLIFT_NOEXCEPT {              \
    return place;                                                                                 \
  }                                                                                               \
  __POLYLIFT_OPERATOR void operator delete_(void *, void *) __POLYLIFT_NOEXCEPT {}

__POLYLIFT_ALLOCATION(new, delete)
__POLYLIFT_ALLOCATION(new[], delete[])

#ifdef __cpp_aligned_new
/* For types that need more alignment than the heap's. The word before one holds its block. */
#define __POLYLIFT_ALIGNED_ALLOCATION(new_, delete_)                                             \
  __POLYLIFT_OPERATOR void *operator new_(size_t bytes, std::align_val_t alignment) {            \
    char *block = (char *)malloc(bytes + (size_t)alignment);                                     \
    if (!block) return block;                                                                    \
    void **start = (void **)(block + (size_t)alignment - (size_t)block % (size_t)alignment);     \
    start[-1] = block;                                                                           \
    return start;                                                                                \
  }                                                                                              \
  __POLYLIFT_OPERATOR void operator delete_(void *pointer, std::align_val_t) noexcept {          \
    if (pointer) free(((void **)pointer)[-1]);                                                   \
  }                                                                                              \
  __POLYLIFT_OPERATOR void operator delete_(void *pointer, size_t, std::align_val_t) noexcept {  \
    if (pointer) free(((void **)pointer)[-1]);                                                   \
  }

__POLYLIFT_ALIGNED_ALLOCATION(new, delete)
__POLYLIFT_ALIGNED_ALLOCATION(new[], delete[])
#undef __POLYLIFT_ALIGNED_ALLOCATION
#endif

#undef __POLYLIFT_ALLOCATION
#undef __POLYLIFT_OPERATOR
#undef __POLYLIFT_NOEXCEPT

#if __cplusplus < 201402L
/* From C++14 on these are constexpr, and so device functions already. */
namespace std {
template <class T> __device__ __POLYLIFT_INLINE const T &min(const T &a, const T &b) {
  return b < a ? b : a;
}
template <class T> __device__ __POLYLIFT_INLINE const T &max(const T &a, const T &b) {
  return a < b ? b : a;
}
} // namespace std
#endif

#endif
