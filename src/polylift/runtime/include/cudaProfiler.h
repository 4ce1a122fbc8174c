/* The driver API's marks for NVIDIA's profilers, which do nothing when none is attached. */
#ifndef POLYLIFT_CUDA_PROFILER_H
#define POLYLIFT_CUDA_PROFILER_H

#include "cuda.h"

static __inline__ CUresult cuProfilerStart(void) { return CUDA_SUCCESS; }
static __inline__ CUresult cuProfilerStop(void) { return CUDA_SUCCESS; }

#endif
