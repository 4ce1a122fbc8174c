/* cuFFT's callbacks. Each runs in a kernel of its own, between the program's array and a copy. */
#ifndef POLYLIFT_CUFFT_XT_H
#define POLYLIFT_CUFFT_XT_H

#include "cufft.h"

typedef enum cufftXtCallbackType_t {
  CUFFT_CB_LD_COMPLEX,
  CUFFT_CB_LD_COMPLEX_DOUBLE,
  CUFFT_CB_LD_REAL,
  CUFFT_CB_LD_REAL_DOUBLE,
  CUFFT_CB_ST_COMPLEX,
  CUFFT_CB_ST_COMPLEX_DOUBLE,
  CUFFT_CB_ST_REAL,
  CUFFT_CB_ST_REAL_DOUBLE,
  CUFFT_CB_UNDEFINED
} cufftXtCallbackType;

#define POLYLIFT_CALLBACKS(letter, T)                                                         \
  typedef T (*cufftCallbackLoad##letter)(void *data, size_t offset, void *info, void *shared); \
  typedef void (*cufftCallbackStore##letter)(void *data, size_t offset, T element, void *info, \
                                             void *shared);
POLYLIFT_CALLBACKS(C, cufftComplex)
POLYLIFT_CALLBACKS(Z, cufftDoubleComplex)
POLYLIFT_CALLBACKS(R, cufftReal)
POLYLIFT_CALLBACKS(D, cufftDoubleReal)
#undef POLYLIFT_CALLBACKS

/* The elements of one side of a transform. The batch is the first axis. */
struct polylift_fft_layout {
  size_t sizes[4], strides[4];
};

struct polylift_fft_callback {
  void (*launch)(struct polylift_fft_callback self, struct polylift_fft_layout layout, void *data,
                 void *copy);
  void *function, *info;
};

#ifdef __cplusplus
extern "C" {
#endif
cufftResult cufftXtClearCallback(cufftHandle plan, cufftXtCallbackType type);
cufftResult polylift_fft_set_callback(cufftHandle plan, cufftXtCallbackType type,
                                      struct polylift_fft_callback callback);
#ifdef __cplusplus
}
#endif

/* NVIDIA's library takes callbacks only when nvcc links it statically. */
#if defined(__CUDACC__) && defined(__POLYLIFT_CPU__)
namespace __polylift {

/* A block is a row. */
template <class T>
__global__ void run_fft_callback(void *function, void *info, polylift_fft_layout layout, void *data,
                                 T *copy, bool stores) {
  size_t row = blockIdx.x, start = 0;
  for (int axis = 2; axis >= 0; row /= layout.sizes[axis--])
    start += row % layout.sizes[axis] * layout.strides[axis];
  for (size_t i = threadIdx.x; i < layout.sizes[3]; i += blockDim.x) {
    size_t at = start + i * layout.strides[3];
    if (stores)
      ((void (*)(void *, size_t, T, void *, void *))function)(data, at, copy[at], info, nullptr);
    else
      copy[at] = ((T(*)(void *, size_t, void *, void *))function)(data, at, info, nullptr);
  }
}

template <class T, bool stores>
void launch_fft_callback(polylift_fft_callback self, polylift_fft_layout layout, void *data,
                         void *copy) {
  unsigned rows = layout.sizes[0] * layout.sizes[1] * layout.sizes[2];
  run_fft_callback<<<rows, 32>>>(self.function, self.info, layout, data, (T *)copy, stores);
}

} // namespace __polylift

/* A template, so that only a file that sets a callback compiles the kernels. */
template <class __r = cufftReal, class __d = cufftDoubleReal, class __c = cufftComplex,
          class __z = cufftDoubleComplex>
cufftResult cufftXtSetCallback(cufftHandle plan, void **function, cufftXtCallbackType type,
                               void **info) {
  using __polylift::launch_fft_callback;
  decltype(polylift_fft_callback::launch) const launches[] = {
      launch_fft_callback<__c, false>, launch_fft_callback<__z, false>,
      launch_fft_callback<__r, false>, launch_fft_callback<__d, false>,
      launch_fft_callback<__c, true>,  launch_fft_callback<__z, true>,
      launch_fft_callback<__r, true>,  launch_fft_callback<__d, true>};
  if (type >= CUFFT_CB_UNDEFINED) return CUFFT_INVALID_TYPE;
  if (!function || !*function) return CUFFT_INVALID_VALUE;
  return polylift_fft_set_callback(plan, type, {launches[type], *function, info ? *info : nullptr});
}
#endif

#endif
