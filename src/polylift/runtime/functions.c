/* A kernel's attributes and occupancy. */
#define _GNU_SOURCE
#include "api.h"

static size_t shared_room(const polylift_kernel *kernel, size_t total) {
  return total - smaller(kernel->static_shared_bytes, total);
}

static cudaError_t find(const void *stub, struct function **function) {
  TRY(plrt_start());
  return plrt_find_function(stub, function);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *stub) {
  struct function *function;
  REQUIRE_VALID(attributes);
  TRY(find(stub, &function));
  *attributes = (struct cudaFuncAttributes){
      .sharedSizeBytes = function->kernel->static_shared_bytes,
      .maxThreadsPerBlock = smaller(function->kernel->max_threads, MAX_BLOCK_THREADS),
      .numRegs = 32, /* the most that never limits occupancy */
      .ptxVersion = 80,
      .binaryVersion = 80,
      .maxDynamicSharedSizeBytes = function->max_dynamic_shared_bytes,
      .preferredShmemCarveout = function->carveout,
  };
  const struct device *device = this_process()->device;
  return device->inspect ? plrt_outcome(device->inspect(function, attributes)) : cudaSuccess;
}

cudaError_t cudaFuncGetName(const char **name, const void *stub) {
  struct function *function;
  REQUIRE_VALID(name);
  TRY(find(stub, &function));
  *name = function->kernel->symbol;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
  struct function *function;
  TRY(find(stub, &function));
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
    size_t room = shared_room(function->kernel, plrt_properties()->sharedMemPerBlockOptin);
    REQUIRE_VALID(value >= 0 && (size_t)value <= room);
    function->max_dynamic_shared_bytes = value;
  } else {
    REQUIRE_VALID(attribute == cudaFuncAttributePreferredSharedMemoryCarveout);
    REQUIRE_VALID(value >= cudaSharedmemCarveoutDefault && value <= cudaSharedmemCarveoutMaxShared);
    function->carveout = value;
  }
  return cudaSuccess;
}

/* This and the next are preferences, which a device is free to ignore. */
cudaError_t cudaFuncSetCacheConfig(const void *stub, enum cudaFuncCache config) {
  struct function *function;
  REQUIRE_VALID(config <= cudaFuncCachePreferEqual);
  return find(stub, &function);
}

cudaError_t cudaFuncSetSharedMemConfig(const void *stub, enum cudaSharedMemConfig config) {
  struct function *function;
  REQUIRE_VALID(config <= cudaSharedMemBankSizeEightByte);
  return find(stub, &function);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
                                                                   int block_size,
                                                                   size_t shared_bytes,
                                                                   unsigned flags) {
  struct function *function;
  REQUIRE_VALID(blocks && block_size > 0 && flags <= cudaOccupancyDisableCachingOverride);
  TRY(find(stub, &function));
  const polylift_kernel *kernel = function->kernel;
  const struct device *device = this_process()->device;
  if ((size_t)block_size > smaller(kernel->max_threads, MAX_BLOCK_THREADS) ||
      shared_bytes > (size_t)function->max_dynamic_shared_bytes) {
    *blocks = 0;
  } else if (device->occupancy) {
    return plrt_outcome(device->occupancy(function, block_size, shared_bytes, blocks));
  } else if (kernel->flags & POLYLIFT_KERNEL_ORDERED) {
    /* Blocks that wait for each other count on all being resident, and a core runs one. */
    *blocks = 1;
  } else {
    const cudaDeviceProp *p = plrt_properties();
    size_t shared = kernel->static_shared_bytes + shared_bytes + RESERVED_SHARED_BYTES;
    size_t by_threads = MULTIPROCESSOR_THREADS / round_up(block_size, WARP_SIZE);
    *blocks = smaller(smaller(by_threads, MULTIPROCESSOR_BLOCKS),
                      p->sharedMemPerMultiprocessor / round_up(shared, 128));
  }
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub,
                                                          int block_size, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, block_size,
                                                                shared_bytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared_bytes, const void *stub,
                                                      int blocks, int block_size) {
  struct function *function;
  int most;
  TRY(find(stub, &function));
  TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&most, stub, block_size, 0));
  REQUIRE_VALID(shared_bytes && blocks > 0 && blocks <= most);
  const cudaDeviceProp *p = plrt_properties();
  size_t each = p->sharedMemPerMultiprocessor / blocks / 128 * 128 - p->reservedSharedMemPerBlock;
  *shared_bytes = smaller(shared_room(function->kernel, each), function->max_dynamic_shared_bytes);
  return cudaSuccess;
}
