/* What the CUDA API asks of a device. The API has checked every argument before it calls. */
#ifndef POLYLIFT_RUNTIME_DEVICE_H
#define POLYLIFT_RUNTIME_DEVICE_H

#include <stdbool.h>

#include "abi.h"
#include "driver_types.h"

/* One side of a copy: the first byte, and the distances between rows and between slices. */
struct strided {
  char *start;
  size_t row_pitch, slice_pitch;
};

/* Why a kernel was abandoned. */
struct fault {
  cudaError_t error;
  char message[2048];
};

struct device {
  void (*describe)(cudaDeviceProp *properties);
  size_t (*total_memory)(void);

  /* Aligned to 256 bytes; null when there is no room. */
  void *(*allocate)(size_t bytes, bool zeroed);
  void (*release)(void *pointer, size_t bytes);
  void (*copy)(struct strided to, struct strided from, struct cudaExtent extent);
  void (*fill)(struct strided to, int value, struct cudaExtent extent);

  /* Ends the process, with a message, if the device cannot run the module. */
  void (*load)(const polylift_module *module);
  /* Sets fault->error, which is cudaSuccess if the kernel ran to its end. */
  void (*launch)(const polylift_kernel *kernel, const polylift_launch *shape, void **args,
                 struct fault *fault);
  /* Returns once earlier work has finished and what it printed is on standard output. */
  void (*wait)(void);
};

#endif
