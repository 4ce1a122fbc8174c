/* threadIdx, blockIdx, blockDim, gridDim and warpSize.
 *
 * The members are properties, so `threadIdx.x` is one read of a special register and the objects
 * themselves are never touched. They have no storage, and so no address.
 */
#ifndef POLYLIFT_BUILTIN_VARIABLES_H
#define POLYLIFT_BUILTIN_VARIABLES_H

#define __POLYLIFT_AXIS(source, axis)                                                        \
  __POLYLIFT_DEVICE unsigned __##axis() { return __nvvm_read_ptx_sreg_##source##_##axis(); } \
  __declspec(property(get = __##axis)) unsigned axis;

#define __POLYLIFT_VARIABLE(name, source)                                                    \
  struct __polylift_##name {                                                                 \
    __POLYLIFT_AXIS(source, x)                                                               \
    __POLYLIFT_AXIS(source, y)                                                               \
    __POLYLIFT_AXIS(source, z)                                                               \
    __device__ __POLYLIFT_INLINE operator uint3() const {                                    \
      return make_uint3(__x(), __y(), __z());                                                \
    }                                                                                        \
    __device__ __POLYLIFT_INLINE operator dim3() const { return dim3(__x(), __y(), __z()); } \
    __device__ void operator&() const = delete;                                              \
  };                                                                                         \
  extern const __device__ __attribute__((weak)) __polylift_##name name;

__POLYLIFT_VARIABLE(threadIdx, tid)
__POLYLIFT_VARIABLE(blockIdx, ctaid)
__POLYLIFT_VARIABLE(blockDim, ntid)
__POLYLIFT_VARIABLE(gridDim, nctaid)

#undef __POLYLIFT_VARIABLE
#undef __POLYLIFT_AXIS

static __POLYLIFT_CONSTEXPR const int warpSize = 32;

#endif
