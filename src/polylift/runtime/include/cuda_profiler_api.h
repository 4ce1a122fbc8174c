/* Marks for NVIDIA's profilers. As in CUDA, they do nothing when no profiler is attached. */
#ifndef POLYLIFT_CUDA_PROFILER_API_H
#define POLYLIFT_CUDA_PROFILER_API_H

#include "driver_types.h"

static __inline__ cudaError_t cudaProfilerStart(void) { return cudaSuccess; }
static __inline__ cudaError_t cudaProfilerStop(void) { return cudaSuccess; }

#endif
