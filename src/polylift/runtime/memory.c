/* Allocating, freeing, registering and asking about memory. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "api.h"

enum { PITCH_ALIGNMENT = 512 };

static cudaError_t keep(void **pointer, struct allocation allocation) {
  if (!plrt_add_allocation(allocation)) {
    this_process()->device->release(&allocation);
    return plrt_fail(cudaErrorMemoryAllocation);
  }
  *pointer = allocation.start;
  return cudaSuccess;
}

static cudaError_t allocate(void **pointer, size_t bytes, enum memory_kind kind, unsigned flags,
                            bool zeroed) {
  struct allocation allocation = {NULL, bytes, kind, flags};
  TRY(plrt_ready());
  REQUIRE_VALID(pointer);
  *pointer = NULL;
  if (!bytes) return cudaSuccess;
  TRY(plrt_outcome(this_process()->device->allocate(&allocation, zeroed)));
  return keep(pointer, allocation);
}

static cudaError_t release(void *pointer, unsigned kinds) {
  struct allocation allocation;
  if (!pointer) return cudaSuccess;
  REQUIRE_VALID(plrt_remove_allocation(pointer, kinds, &allocation));
  if (allocation.kind == MANAGED) free(plrt_drop(MEMORY_HINTS, pointer));
  this_process()->device->release(&allocation);
  return cudaSuccess;
}

/* CUDA does not promise zeros, but a GPU usually gives them, and programs have come to need it. */
cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  return allocate(pointer, bytes, DEVICE, 0, true);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  REQUIRE_VALID(pitch);
  REQUIRE(width <= SIZE_MAX - PITCH_ALIGNMENT, cudaErrorMemoryAllocation);
  *pitch = round_up(width, PITCH_ALIGNMENT);
  return cudaMalloc(pointer, saturating_product(*pitch, height));
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent extent) {
  REQUIRE_VALID(pointer);
  pointer->xsize = extent.width;
  pointer->ysize = extent.height;
  return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width,
                         saturating_product(extent.height, extent.depth));
}

cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags) {
  REQUIRE_VALID(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
  return allocate(pointer, bytes, MANAGED, flags, true);
}

cudaError_t cudaFree(void *pointer) {
  TRY(plrt_synchronize());
  RETURN_IF_CAPTURED(NULL, FREE_AT_ONCE, .freed = pointer);
  return release(pointer, 1 << DEVICE | 1 << MANAGED);
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  REQUIRE_VALID(flags < 2 * cudaHostAllocWriteCombined);
  return allocate(pointer, bytes, PINNED, flags, true);
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *pointer) {
  TRY(plrt_synchronize());
  return release(pointer, 1 << PINNED);
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags) {
  struct allocation allocation = {pointer, bytes, REGISTERED, flags};
  TRY(plrt_start());
  REQUIRE_VALID(pointer && bytes && flags < 2 * cudaHostRegisterReadOnly);
  REQUIRE(plrt_add_allocation(allocation), cudaErrorHostMemoryAlreadyRegistered);
  cudaError_t error = this_process()->device->allocate(&allocation, false);
  if (error) plrt_remove_allocation(pointer, 1 << REGISTERED, &allocation);
  return plrt_outcome(error);
}

cudaError_t cudaHostUnregister(void *pointer) {
  const struct device *device = this_process()->device;
  struct allocation allocation;
  TRY(plrt_start());
  REQUIRE_VALID(pointer);
  REQUIRE(plrt_remove_allocation(pointer, 1 << REGISTERED, &allocation),
          cudaErrorHostMemoryNotRegistered);
  if (device->target) device->wait(WHOLE_DEVICE, NULL, true);
  device->release(&allocation);
  return cudaSuccess;
}

static bool find_pinned(const void *pointer, struct allocation *allocation) {
  return plrt_find_allocation(pointer, allocation) &&
         (allocation->kind == PINNED || allocation->kind == REGISTERED);
}

cudaError_t cudaHostGetDevicePointer(void **mapped, void *host, unsigned flags) {
  const struct device *device = this_process()->device;
  struct allocation allocation;
  TRY(plrt_start());
  REQUIRE_VALID(mapped && !flags && find_pinned(host, &allocation));
  char *start = allocation.start;
  if (device->map) TRY(plrt_outcome(device->map(&allocation, &start)));
  *mapped = start + ((char *)host - allocation.start);
  return cudaSuccess;
}

/* With unified addressing, all pinned memory is mapped. */
cudaError_t cudaHostGetFlags(unsigned *flags, void *host) {
  struct allocation allocation;
  REQUIRE_VALID(flags && find_pinned(host, &allocation));
  *flags = allocation.flags | cudaHostAllocMapped;
  return cudaSuccess;
}

/* Memory from a pool keeps its old contents on a GPU too. */
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
  const struct device *device = this_process()->device;
  struct allocation allocation = {NULL, bytes, DEVICE, 0};
  TRY(plrt_check_stream(stream));
  if (pointer && bytes) RETURN_IF_CAPTURED(stream, ALLOCATE_WORK, .allocate = {pointer, bytes});
  if (!device->allocate_in_order || !pointer || !bytes)
    return allocate(pointer, bytes, DEVICE, 0, false);
  TRY(plrt_outcome(device->allocate_in_order(&allocation, stream)));
  return keep(pointer, allocation);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
  const struct device *device = this_process()->device;
  struct allocation allocation;
  TRY(plrt_check_stream(stream));
  if (pointer) RETURN_IF_CAPTURED(stream, FREE_WORK, .freed = pointer);
  if (!pointer || !device->release_in_order) {
    if (pointer && device->target) TRY(plrt_synchronize());
    return release(pointer, 1 << DEVICE);
  }
  REQUIRE_VALID(plrt_remove_allocation(pointer, 1 << DEVICE, &allocation));
  return plrt_outcome(device->release_in_order(&allocation, stream));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  struct process *process = this_process();
  TRY(plrt_ready());
  size_t total = process->device->capacity();
  pthread_mutex_lock(&process->lock);
  size_t left = total - process->allocated_bytes;
  pthread_mutex_unlock(&process->lock);
  if (process->device->memory_left) TRY(plrt_outcome(process->device->memory_left(&left, &total)));
  if (free_bytes) *free_bytes = left;
  if (total_bytes) *total_bytes = total;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes,
                                     const void *pointer) {
  static const enum cudaMemoryType types[] = {
      [DEVICE] = cudaMemoryTypeDevice,   [VARIABLE] = cudaMemoryTypeDevice,
      [MANAGED] = cudaMemoryTypeManaged, [MANAGED_VARIABLE] = cudaMemoryTypeManaged,
      [PINNED] = cudaMemoryTypeHost,     [REGISTERED] = cudaMemoryTypeHost,
  };
  struct allocation allocation;
  TRY(plrt_start());
  REQUIRE_VALID(attributes);
  bool known = plrt_find_allocation(pointer, &allocation);
  enum cudaMemoryType type = known ? types[allocation.kind] : cudaMemoryTypeUnregistered;
  *attributes = (struct cudaPointerAttributes){
      .type = type,
      .device = known ? 0 : cudaInvalidDeviceId,
      .devicePointer = known ? (void *)pointer : NULL,
      .hostPointer = type == cudaMemoryTypeDevice ? NULL : (void *)pointer,
      .memoryType = type == cudaMemoryTypeManaged ? cudaMemoryTypeDevice : type,
      .isManaged = type == cudaMemoryTypeManaged,
  };
  return cudaSuccess;
}
