/* The atomic functions. All are relaxed, and each has a form for the block, the device and the
 * system. */
#ifndef POLYLIFT_ATOMICS_H
#define POLYLIFT_ATOMICS_H

#define __POLYLIFT_SCOPES(define, name, ...)               \
  define(name, __MEMORY_SCOPE_DEVICE, __VA_ARGS__)         \
  define(name##_block, __MEMORY_SCOPE_WRKGRP, __VA_ARGS__) \
  define(name##_system, __MEMORY_SCOPE_SYSTEM, __VA_ARGS__)

#define __POLYLIFT_UPDATE(name, scope, operation, T)                             \
  __POLYLIFT_API T name(T *address, T value) {                                   \
    return __scoped_atomic_##operation(address, value, __ATOMIC_RELAXED, scope); \
  }

#define __POLYLIFT_COMPARE(name, scope, T)                                                 \
  __POLYLIFT_API T name(T *address, T expected, T value) {                                 \
    __scoped_atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, \
                                       __ATOMIC_RELAXED, scope);                           \
    return expected;                                                                       \
  }

#define __POLYLIFT_EXCHANGE_FLOAT(name, scope, T)                                        \
  __POLYLIFT_API T name(T *address, T value) {                                           \
    return __polylift::from_bits(name((unsigned *)address, __polylift::to_bits(value))); \
  }

#define __POLYLIFT_WRAP(name, scope, direction)                     \
  __POLYLIFT_API unsigned name(unsigned *address, unsigned limit) { \
    return __nvvm_atom_##direction##_gen_ui(address, limit);        \
  }

/* Each element is added atomically, not the vector as a whole. */
#define __POLYLIFT_ADD_VECTORS(name, scope, T)                                  \
  __POLYLIFT_API T##2 name(T##2 * address, T##2 value) {                        \
    return make_##T##2(name(&address->x, value.x), name(&address->y, value.y)); \
  }                                                                             \
  __POLYLIFT_API T##4 name(T##4 * address, T##4 value) {                        \
    return make_##T##4(name(&address->x, value.x), name(&address->y, value.y),  \
                       name(&address->z, value.z), name(&address->w, value.w)); \
  }

#define __POLYLIFT_ORDER_AND_BITS(T)                            \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicMin, fetch_min, T) \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicMax, fetch_max, T) \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicAnd, fetch_and, T) \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicOr, fetch_or, T)   \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicXor, fetch_xor, T)

#define __POLYLIFT_INTEGER_ATOMICS(T)                             \
  __POLYLIFT_ORDER_AND_BITS(T)                                    \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicAdd, fetch_add, T)   \
  __POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicExch, exchange_n, T) \
  __POLYLIFT_SCOPES(__POLYLIFT_COMPARE, atomicCAS, T)

__POLYLIFT_INTEGER_ATOMICS(int)
__POLYLIFT_INTEGER_ATOMICS(unsigned)
__POLYLIFT_INTEGER_ATOMICS(unsigned long long)
__POLYLIFT_ORDER_AND_BITS(long long)
__POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicSub, fetch_sub, int)
__POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicSub, fetch_sub, unsigned)
__POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicAdd, fetch_add, float)
__POLYLIFT_SCOPES(__POLYLIFT_UPDATE, atomicAdd, fetch_add, double)
__POLYLIFT_SCOPES(__POLYLIFT_ADD_VECTORS, atomicAdd, float)
__POLYLIFT_SCOPES(__POLYLIFT_EXCHANGE_FLOAT, atomicExch, float)
__POLYLIFT_SCOPES(__POLYLIFT_COMPARE, atomicCAS, unsigned short)
__POLYLIFT_SCOPES(__POLYLIFT_WRAP, atomicInc, inc)
__POLYLIFT_SCOPES(__POLYLIFT_WRAP, atomicDec, dec)

#undef __POLYLIFT_INTEGER_ATOMICS
#undef __POLYLIFT_ORDER_AND_BITS
#undef __POLYLIFT_ADD_VECTORS
#undef __POLYLIFT_WRAP
#undef __POLYLIFT_EXCHANGE_FLOAT
#undef __POLYLIFT_COMPARE
#undef __POLYLIFT_UPDATE
#undef __POLYLIFT_SCOPES

#endif
