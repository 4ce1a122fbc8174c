/* The atomic functions. All are relaxed, and each has a form for the block, the device and the
 * system. */
#ifndef POLYLIFT_ATOMICS_H
#define POLYLIFT_ATOMICS_H

/* Each gives back the address, and tells the compiler the scope of the operation on it. */
extern "C" {
__device__ void *__polylift_among_block(void *address);
__device__ void *__polylift_among_device(void *address);
__device__ void *__polylift_among_system(void *address);
}

#ifdef __POLYLIFT_CPU__
#define __POLYLIFT_AMONG(scope, T) address
#else
#define __POLYLIFT_AMONG(scope, T) (T *)__polylift_among_##scope(address)
#endif

#define __POLYLIFT_SCOPES(define, name, ...) \
  define(name, device, __VA_ARGS__)          \
  define(name##_block, block, __VA_ARGS__)   \
  define(name##_system, system, __VA_ARGS__)

#define __POLYLIFT_UPDATE(name, scope, operation, T)                                  \
  __POLYLIFT_API T name(T *address, T value) {                                        \
    return __atomic_##operation(__POLYLIFT_AMONG(scope, T), value, __ATOMIC_RELAXED); \
  }

#define __POLYLIFT_COMPARE(name, scope, T)                                           \
  __POLYLIFT_API T name(T *address, T expected, T value) {                           \
    __atomic_compare_exchange_n(__POLYLIFT_AMONG(scope, T), &expected, value, false, \
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);                 \
    return expected;                                                                 \
  }

#define __POLYLIFT_EXCHANGE_FLOAT(name, scope, T)                                        \
  __POLYLIFT_API T name(T *address, T value) {                                           \
    return __polylift::from_bits(name((unsigned *)address, __polylift::to_bits(value))); \
  }

#define __POLYLIFT_WRAP(name, scope, direction)                                        \
  __POLYLIFT_API unsigned name(unsigned *address, unsigned limit) {                    \
    return __nvvm_atom_##direction##_gen_ui(__POLYLIFT_AMONG(scope, unsigned), limit); \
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
#undef __POLYLIFT_AMONG

#endif
