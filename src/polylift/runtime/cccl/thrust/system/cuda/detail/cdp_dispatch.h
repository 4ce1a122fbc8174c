/* In device code an algorithm with the policy `thrust::device` runs sequentially. The device half
 * must still see the host's way, which names the kernels, and clang refuses that in any function
 * that a kernel calls. So it stands in a function of its own, which nothing calls. */
#pragma once
#include_next <thrust/system/cuda/detail/cdp_dispatch.h>

#ifdef __CUDA_ARCH__
struct __polylift_any_result {
  template <class... Parts> __polylift_any_result(const Parts &...) {}
};

#undef THRUST_CDP_DISPATCH
#define THRUST_CDP_DISPATCH(on_host, on_device)                                           \
  (void)[&] __host__() -> __polylift_any_result { NV_IF_TARGET(NV_ANY_TARGET, on_host) }; \
  NV_IF_TARGET(NV_ANY_TARGET, on_device)
#endif
