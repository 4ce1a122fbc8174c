/* Facts about the machine, and arithmetic that the whole runtime needs. */
#ifndef POLYLIFT_MACHINE_H
#define POLYLIFT_MACHINE_H

#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#pragma GCC visibility push(hidden)

enum { KB = 1 << 10, MB = 1 << 20 };

static inline uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static inline uint64_t saturating_product(uint64_t a, uint64_t b) {
  uint64_t product;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Rounding, flushing to zero and traps: the host program may have changed any of them. */
#ifdef __x86_64__
enum { DEFAULT_FLOAT_CONTROL = 0x1f80, FLOAT_STATUS_BITS = 0x3f };
static inline uint64_t float_control(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_control(uint64_t value) { __builtin_ia32_ldmxcsr(value); }
#else
enum { DEFAULT_FLOAT_CONTROL = 0, FLOAT_STATUS_BITS = 0 };
static inline uint64_t float_control(void) {
  uint64_t value;
  __asm__ volatile("mrs %0, fpcr" : "=r"(value));
  return value;
}
static inline void set_float_control(uint64_t value) {
  __asm__ volatile("msr fpcr, %0" : : "r"(value));
}
#endif

/* The cores that the process may run on, and how many of them its CPU quota pays for. */
unsigned plrt_usable_cores(cpu_set_t *cores);

/* As many of those as are this process's share, if an MPI launcher has started others here. */
unsigned plrt_share_of_cores(void);

/* Physical memory, or the control group's limit if that is lower. */
size_t plrt_usable_memory(void);

/* The size of one last-level cache, or 0 if it is not known. A processor may have several. */
size_t plrt_shared_cache_bytes(void);

void plrt_processor_name(char *name, size_t size);

#pragma GCC visibility pop

#endif
