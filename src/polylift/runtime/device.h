/* What the CUDA API asks of a device. The API has checked every argument before it calls, and
 * records the errors that come back. Streams and events are the device's own handles. */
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

/* Why a kernel was abandoned, or a GPU refused a call. */
struct fault {
  cudaError_t error;
  char message[2048];
};

enum memory_kind { DEVICE, MANAGED, PINNED, REGISTERED, VARIABLE, MANAGED_VARIABLE };

struct allocation {
  char *start;
  size_t bytes;
  enum memory_kind kind;
  unsigned flags;
};

struct function {
  const void *stub;
  const polylift_module *module;
  const polylift_kernel *kernel; /* null if the device half lacks it */
  _Atomic int max_dynamic_shared_bytes, carveout;
};

enum scope { WHOLE_DEVICE, STREAM, EVENT };

/* Advice on managed memory. `value` is a cudaMemoryAdvise, or the flags of an attachment. */
struct hint {
  enum { PREFETCH, ADVISE, ATTACH } kind;
  const void *start;
  size_t bytes;
  int value, device;
  cudaStream_t stream;
};

struct device {
  uint32_t target; /* as in a module's record */

  /* Amends the properties of compute capability 8.0. */
  void (*describe)(cudaDeviceProp *properties);
  /* What all allocations together may take. */
  size_t (*capacity)(void);

  /* Sets `start`, aligned to 256 bytes; for registered memory it is given. `zeroed` asks for what a
   * GPU's driver usually gives, so such a driver need do nothing about it. */
  cudaError_t (*allocate)(struct allocation *allocation, bool zeroed);
  /* No work that uses it is left. */
  void (*release)(const struct allocation *allocation);
  /* Memory that the API does not know is no longer in use when `copy` returns. */
  cudaError_t (*copy)(struct strided to, struct strided from, struct cudaExtent extent,
                      cudaStream_t stream);
  cudaError_t (*fill)(struct strided to, int value, struct cudaExtent extent, cudaStream_t stream);

  /* Returns why the launch was refused. Sets fault->error if the kernel has already failed. */
  cudaError_t (*launch)(const struct function *function, const polylift_launch *shape, void **args,
                        cudaStream_t stream, struct fault *fault);
  /* Succeeds once the work has finished. Unless it `blocks`, it may answer cudaErrorNotReady. */
  cudaError_t (*wait)(enum scope scope, void *handle, bool blocks);

  cudaError_t (*create)(enum scope kind, void **handle, unsigned flags, int priority);
  void (*destroy)(enum scope kind, void *handle);
  cudaError_t (*record)(cudaEvent_t event, cudaStream_t stream);
  /* Both have been recorded. */
  cudaError_t (*elapsed)(float *milliseconds, cudaEvent_t start, cudaEvent_t end);
  cudaError_t (*call)(cudaStream_t stream, cudaStreamCallback_t callback, void *data);

  /* The rest may be null, as on the CPU, where there is nothing to do or the API knows best. */

  /* Precedes the other calls of each API call. */
  cudaError_t (*start)(const struct device *self);
  /* Stands in for `wait`, and also brings back what kernels have printed and how they failed. */
  cudaError_t (*collect)(const struct device *self, enum scope scope, void *handle, bool blocks);
  void (*reset)(const struct device *self);
  int (*driver_version)(void);
  void (*priority_range)(int *least, int *greatest);
  cudaError_t (*follow)(cudaStream_t stream, cudaEvent_t event);

  cudaError_t (*memory_left)(size_t *free_bytes, size_t *total_bytes);
  cudaError_t (*allocate_in_order)(struct allocation *allocation, cudaStream_t stream);
  cudaError_t (*release_in_order)(const struct allocation *allocation, cudaStream_t stream);
  cudaError_t (*set_pool_attribute)(enum cudaMemPoolAttr attribute, void *value);
  /* Where kernels find pinned or registered memory. */
  cudaError_t (*map)(const struct allocation *allocation, char **start);
  cudaError_t (*hint)(struct hint hint);
  cudaError_t (*set_limit)(enum cudaLimit limit, size_t value);

  cudaError_t (*locate)(const polylift_module *module, uint32_t variable, char **start);
  /* Amends the attributes. */
  cudaError_t (*inspect)(const struct function *function, struct cudaFuncAttributes *attributes);
  cudaError_t (*occupancy)(const struct function *function, int block_size, size_t shared_bytes,
                           int *blocks);
  /* Tells of the host's twin of a variable, which is where a managed one lives. */
  void (*share)(const polylift_module *module, uint32_t variable, void *shadow);
};

#endif
