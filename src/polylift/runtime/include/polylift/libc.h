/* The device's overloads of C library functions other than math: printf, assert, the heap, memory
 * and the clock. */
#ifndef POLYLIFT_LIBC_H
#define POLYLIFT_LIBC_H

extern "C" __device__ int printf(const char *format, ...);

/* What the C library's assert macro calls. */
__POLYLIFT_DEVICE __attribute__((noreturn)) void
__assert_fail(const char *expression, const char *file, unsigned line, const char *function) {
  __polylift_rt_assert_fail(expression, file, line, function, blockIdx.x, blockIdx.y, blockIdx.z,
                            threadIdx.x, threadIdx.y, threadIdx.z);
}

__POLYLIFT_LIBC void *malloc(size_t bytes) { return __polylift_rt_malloc(bytes); }
__POLYLIFT_LIBC void free(void *pointer) { __polylift_rt_free(pointer); }

__POLYLIFT_LIBC void *memcpy(void *to, const void *from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
__POLYLIFT_LIBC void *memset(void *to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}

__POLYLIFT_LIBC int abs(int x) { return __builtin_elementwise_abs(x); }
__POLYLIFT_LIBC long abs(long x) { return __builtin_elementwise_abs(x); }
__POLYLIFT_LIBC long long abs(long long x) { return __builtin_elementwise_abs(x); }
__POLYLIFT_LIBC long labs(long x) { return __builtin_elementwise_abs(x); }
__POLYLIFT_LIBC long long llabs(long long x) { return __builtin_elementwise_abs(x); }

__POLYLIFT_LIBC long clock() { return __polylift_rt_clock(); }
__POLYLIFT_API long long clock64() { return __polylift_rt_clock(); }
__POLYLIFT_API void __nanosleep(unsigned nanoseconds) { __polylift_rt_nanosleep(nanoseconds); }

__POLYLIFT_API __attribute__((noreturn)) void __trap() { __builtin_trap(); }
__POLYLIFT_API __attribute__((noreturn)) void __brkpt() { __builtin_trap(); }
/* Counts an event for a GPU's profiler, which a program cannot observe. */
__POLYLIFT_API void __prof_trigger(int) {}

#ifdef __CUDA_ARCH__
/* Named by the virtual tables of abstract classes. */
extern "C" __device__ __attribute__((weak, nodebug)) void __cxa_pure_virtual() { __builtin_trap(); }
extern "C" __device__ __attribute__((weak, nodebug)) void __cxa_deleted_virtual() {
  __builtin_trap();
}
#endif

#endif
