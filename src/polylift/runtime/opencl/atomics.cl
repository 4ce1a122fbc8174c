/* Both families of atomic functions: those of OpenCL C 1.x, which are relaxed, and those after C11.
 *
 * An atomic type is its plain type here. Every scope is taken as the widest. */

#include "library.h"

#define RELAXED __ATOMIC_RELAXED

#define LEGACY_UPDATE(T, family, name) \
  BUILTIN T family##_##name(volatile T *p, T x) { return __atomic_fetch_##name(p, x, RELAXED); }

#define LEGACY(T, family)                                                                    \
  LEGACY_UPDATE(T, family, add) LEGACY_UPDATE(T, family, sub) LEGACY_UPDATE(T, family, min)  \
  LEGACY_UPDATE(T, family, max) LEGACY_UPDATE(T, family, and) LEGACY_UPDATE(T, family, or)   \
  LEGACY_UPDATE(T, family, xor)                                                              \
  BUILTIN T family##_inc(volatile T *p) { return __atomic_fetch_add(p, 1, RELAXED); }        \
  BUILTIN T family##_dec(volatile T *p) { return __atomic_fetch_sub(p, 1, RELAXED); }        \
  BUILTIN T family##_xchg(volatile T *p, T x) { return __atomic_exchange_n(p, x, RELAXED); } \
  BUILTIN T family##_cmpxchg(volatile T *p, T expected, T x) {                               \
    __atomic_compare_exchange_n(p, &expected, x, false, RELAXED, RELAXED);                   \
    return expected;                                                                         \
  }
LEGACY(int, atomic)
LEGACY(uint, atomic)
LEGACY(int, atom)
LEGACY(uint, atom)
LEGACY(long, atom)
LEGACY(ulong, atom)

BUILTIN float atomic_xchg(volatile float *p, float x) {
  return AS(float, atomic_xchg((volatile uint *)p, AS(uint, x)));
}
BUILTIN float atom_xchg(volatile float *p, float x) { return atomic_xchg(p, x); }

#define LIST(...) __VA_ARGS__

/* The three forms of an operation, whose body follows and may use `order`. */
#define OPERATION(Result, name, parameters, arguments)                                             \
  BUILTIN Result name##_explicit(LIST parameters, memory_order order);                             \
  BUILTIN Result name##_explicit(LIST parameters, memory_order order, memory_scope scope) {        \
    return name##_explicit(LIST arguments, order);                                                 \
  }                                                                                                \
  BUILTIN Result name parameters { return name##_explicit(LIST arguments, memory_order_seq_cst); } \
  BUILTIN Result name##_explicit(LIST parameters, memory_order order)

/* The order on failure is never the stronger one, so the order on success serves for both. */
#define COMPARE_EXCHANGE(T, name)                                                     \
  BUILTIN bool name##_explicit(volatile T *p, T *expected, T x, memory_order success, \
                               memory_order failure) {                                \
    return compare_exchange(p, expected, x, success);                                 \
  }                                                                                   \
  BUILTIN bool name##_explicit(volatile T *p, T *expected, T x, memory_order success, \
                               memory_order failure, memory_scope scope) {            \
    return compare_exchange(p, expected, x, success);                                 \
  }                                                                                   \
  BUILTIN bool name(volatile T *p, T *expected, T x) {                                \
    return compare_exchange(p, expected, x, memory_order_seq_cst);                    \
  }

#define ACCESSES(T, U)                                                                      \
  BUILTIN void atomic_init(volatile T *p, T x) { *(T *)p = x; }                             \
  OPERATION(T, atomic_load, (volatile T *p), (p)) {                                         \
    return AS(T, __atomic_load_n((volatile U *)p, order));                                  \
  }                                                                                         \
  OPERATION(void, atomic_store, (volatile T *p, T x), (p, x)) {                             \
    __atomic_store_n((volatile U *)p, AS(U, x), order);                                     \
  }                                                                                         \
  OPERATION(T, atomic_exchange, (volatile T *p, T x), (p, x)) {                             \
    return AS(T, __atomic_exchange_n((volatile U *)p, AS(U, x), order));                    \
  }                                                                                         \
  HELPER bool compare_exchange(volatile T *p, T *expected, T x, memory_order order) {       \
    U seen = AS(U, *expected);                                                              \
    bool done = __atomic_compare_exchange_n((volatile U *)p, &seen, AS(U, x), false, order, \
                                            RELAXED);                                       \
    if (!done) *expected = AS(T, seen);                                                     \
    return done;                                                                            \
  }                                                                                         \
  COMPARE_EXCHANGE(T, atomic_compare_exchange_strong)                                       \
  COMPARE_EXCHANGE(T, atomic_compare_exchange_weak)

#define UPDATE(T, Operand, name)                                          \
  OPERATION(T, atomic_fetch_##name, (volatile T *p, Operand x), (p, x)) { \
    return __atomic_fetch_##name(p, (T)x, order);                         \
  }
#define ARITHMETIC(T) UPDATE(T, T, add) UPDATE(T, T, sub) UPDATE(T, T, min) UPDATE(T, T, max)
#define UPDATES(T) ARITHMETIC(T) UPDATE(T, T, and) UPDATE(T, T, or) UPDATE(T, T, xor)

ACCESSES(int, uint) UPDATES(int)
ACCESSES(uint, uint) UPDATES(uint)
ACCESSES(long, ulong) UPDATES(long)
ACCESSES(ulong, ulong) UPDATES(ulong)
ACCESSES(float, uint) ARITHMETIC(float)
ACCESSES(double, ulong) ARITHMETIC(double)

/* An atomic_uintptr_t moves by a ptrdiff_t. */
UPDATE(ulong, long, add)
UPDATE(ulong, long, sub)

OPERATION(bool, atomic_flag_test_and_set, (volatile int *p), (p)) {
  return __atomic_exchange_n(p, 1, order);
}
OPERATION(void, atomic_flag_clear, (volatile int *p), (p)) { __atomic_store_n(p, 0, order); }
