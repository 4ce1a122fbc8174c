/* Loads and stores with cache hints, and shared memory that is never constructed. A CPU's caches
 * are coherent, so most hints give a plain access. */
#ifndef POLYLIFT_MEMORY_H
#define POLYLIFT_MEMORY_H

namespace __polylift {

/* Keeps a store's value out of template deduction, so that it converts to the pointer's type. */
template <class T> struct same {
  typedef T type;
};

/* A volatile load, by the widest words that the type's alignment allows. */
template <size_t alignment> struct word : same<unsigned long long> {};
template <> struct word<4> : same<unsigned> {};
template <> struct word<2> : same<unsigned short> {};
template <> struct word<1> : same<unsigned char> {};

template <class T> __POLYLIFT_DEVICE T reload(const T *address) {
  typedef typename word<__alignof__(T)>::type __attribute__((may_alias)) unit;
  struct {
    unit units[sizeof(T) / sizeof(unit)];
  } copy;
#pragma unroll
  for (unsigned i = 0; i < sizeof(T) / sizeof(unit); i++)
    copy.units[i] = ((const volatile unit *)address)[i];
  return __builtin_bit_cast(T, copy);
}

/* Storage for what `Pointer` points at. nvcc skips the constructor of a __shared__ variable where
 * clang refuses it, so the driver declares such a variable as one of these. */
template <class Pointer> union unconstructed;
template <class T> union unconstructed<T *> {
  T value;
  __device__ unconstructed() {}
  __device__ ~unconstructed() {}
};

} // namespace __polylift

/* The trailing pack makes these less specialised than a program's own generic fallback. */
#define __POLYLIFT_LOAD(name, loaded)                                  \
  template <class T, class... None>                                    \
  __device__ __POLYLIFT_INLINE T name(const T *address, None...) {     \
    _Static_assert(sizeof...(None) == 0, #name " takes one argument"); \
    return loaded;                                                     \
  }
#define __POLYLIFT_STORE(name)                                                                   \
  template <class T>                                                                             \
  __device__ __POLYLIFT_INLINE void name(T *address, typename __polylift::same<T>::type value) { \
    *address = value;                                                                            \
  }

__POLYLIFT_LOAD(__ldg, *address)
__POLYLIFT_LOAD(__ldca, *address)
__POLYLIFT_LOAD(__ldcs, *address)
__POLYLIFT_LOAD(__ldlu, *address)
/* These bypass a GPU's first-level cache, and programs poll with them. */
__POLYLIFT_LOAD(__ldcg, __polylift::reload(address))
__POLYLIFT_LOAD(__ldcv, __polylift::reload(address))

__POLYLIFT_STORE(__stwb)
__POLYLIFT_STORE(__stcg)
__POLYLIFT_STORE(__stcs)
__POLYLIFT_STORE(__stwt)

#undef __POLYLIFT_STORE
#undef __POLYLIFT_LOAD

#endif
