/* What the edits of frontend/nvcc/repairs.py name. */
#ifndef POLYLIFT_DIALECT_H
#define POLYLIFT_DIALECT_H

/* Lambdas are ordinary objects here, so libraries need none of their detours for nvcc's. */
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

namespace __polylift {

/* Arithmetic on void *. `p + n` is rewritten as `p + byte_step() + n`, and `p += n` as
 * `p += byte_step() = n`, which keep each operand whole without knowing where it ends. */
struct byte_step {
  ptrdiff_t bytes;
  __host__ __device__ __POLYLIFT_INLINE byte_step operator=(ptrdiff_t count) {
    bytes = count;
    return *this;
  }
};

template <class Void> struct byte_pointer {
  char *at;
  __host__ __device__ __POLYLIFT_INLINE Void *operator+(ptrdiff_t n) const { return at + n; }
  __host__ __device__ __POLYLIFT_INLINE Void *operator-(ptrdiff_t n) const { return at - n; }
  template <class Other> __host__ __device__ __POLYLIFT_INLINE ptrdiff_t operator-(Other *p) const {
    return at - (char *)p;
  }
};

template <class Void>
__host__ __device__ __POLYLIFT_INLINE byte_pointer<Void> operator+(Void *pointer, byte_step) {
  byte_pointer<Void> result = {(char *)pointer};
  return result;
}
template <class Void>
__host__ __device__ __POLYLIFT_INLINE Void *&operator+=(Void *&pointer, byte_step step) {
  return pointer = (char *)pointer + step.bytes;
}
template <class Void>
__host__ __device__ __POLYLIFT_INLINE Void *&operator-=(Void *&pointer, byte_step step) {
  return pointer = (char *)pointer - step.bytes;
}

/* A builtin variable as a value of the type that CUDA gives it. Any other variable stays itself. */
__POLYLIFT_DEVICE uint3 as_declared(const __polylift_threadIdx &value) { return value; }
__POLYLIFT_DEVICE uint3 as_declared(const __polylift_blockIdx &value) { return value; }
__POLYLIFT_DEVICE dim3 as_declared(const __polylift_blockDim &value) { return value; }
__POLYLIFT_DEVICE dim3 as_declared(const __polylift_gridDim &value) { return value; }
template <class Other> __host__ __device__ __POLYLIFT_INLINE Other &as_declared(Other &variable) {
  return variable;
}

template <class Initial> using deduced = __decay(Initial); /* as `auto` would be */

/* Stands for a call that a __host__ __device__ function makes to the side that it is not on. */
template <class Result>
__attribute__((deprecated("only the other side can make this call; reaching it stops the program")))
__host__ __device__ __POLYLIFT_INLINE Result call_to_other_side() {
  __assert_fail("a __host__ __device__ function calls only what its side has", "", 0, "");
}

} // namespace __polylift

#endif
