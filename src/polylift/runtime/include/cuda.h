/* The driver API's header. Many programs include it and call only the runtime API, so it gives the
 * version and the handle types; the calls that every driver API program starts with are errors. */
#ifndef POLYLIFT_CUDA_H
#define POLYLIFT_CUDA_H

#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION 12000

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef enum cudaError_enum { CUDA_SUCCESS = 0 } CUresult;

#if defined(__clang__) || __GNUC__ >= 12
#define POLYLIFT_DRIVER_API \
  __attribute__((unavailable("polylift does not support the driver API; use the runtime API")))
CUresult cuInit(unsigned flags) POLYLIFT_DRIVER_API;
CUresult cuDeviceGet(CUdevice *device, int ordinal) POLYLIFT_DRIVER_API;
CUresult cuDeviceGetCount(int *count) POLYLIFT_DRIVER_API;
CUresult cuCtxGetCurrent(CUcontext *context) POLYLIFT_DRIVER_API;
CUresult cuMemGetInfo(size_t *freeBytes, size_t *totalBytes) POLYLIFT_DRIVER_API;
#undef POLYLIFT_DRIVER_API
#endif

#endif
