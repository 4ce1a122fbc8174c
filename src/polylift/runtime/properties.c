/* What the device says about itself: the limits of compute capability 8.0, and its own size. */
#define _GNU_SOURCE
#include <stdio.h>

#include "api.h"

/* Features that polylift lacks, such as textures and cooperative launches, are left at zero. */
static const cudaDeviceProp common_properties = {
    .major = 8,
    .minor = 0,
    .warpSize = WARP_SIZE,
    .maxThreadsPerBlock = MAX_BLOCK_THREADS,
    .maxThreadsDim = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH},
    .maxGridSize = {INT32_MAX, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT},
    .maxThreadsPerMultiProcessor = MULTIPROCESSOR_THREADS,
    .maxBlocksPerMultiProcessor = MULTIPROCESSOR_BLOCKS,
    .regsPerBlock = 64 * KB,
    .regsPerMultiprocessor = 64 * KB,
    .singleToDoublePrecisionPerfRatio = 2,
    .totalConstMem = 64 * KB,
    .memPitch = MAX_PITCH,
    .sharedMemPerBlock = DEFAULT_SHARED_BYTES,
    .sharedMemPerBlockOptin = MAX_SHARED_BYTES,
    .sharedMemPerMultiprocessor = MULTIPROCESSOR_SHARED_BYTES,
    .reservedSharedMemPerBlock = RESERVED_SHARED_BYTES,
    .textureAlignment = 256,
    .texturePitchAlignment = 32,
    .surfaceAlignment = 256,
    /* Nothing overlaps, but programs refuse to run without these, and are right either way. */
    .deviceOverlap = 1,
    .asyncEngineCount = 1,
    .concurrentKernels = 1,
    .streamPrioritiesSupported = 1,
    .computePreemptionSupported = 1,
    .globalL1CacheSupported = 1,
    .localL1CacheSupported = 1,
    .unifiedAddressing = 1,
    .canMapHostMemory = 1,
    .hostNativeAtomicSupported = 1,
    .managedMemory = 1,
    .concurrentManagedAccess = 1,
    .directManagedMemAccessFromHost = 1,
    .hostRegisterSupported = 1,
    .hostRegisterReadOnlySupported = 1,
    .canUseHostPointerForRegisteredMem = 1,
    .memoryPoolsSupported = 1,
};

/* Programs ask for attributes before every launch, so the device is asked only once. */
static void read_properties(cudaDeviceProp *properties) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  if (!process->properties.major) {
    process->properties = common_properties;
    process->device->describe(&process->properties);
  }
  *properties = process->properties;
  pthread_mutex_unlock(&process->lock);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  REQUIRE_VALID(properties);
  REQUIRE_DEVICE(device);
  read_properties(properties);
  return cudaSuccess;
}

/* Attributes that are not listed belong to features that polylift lacks. */
static int attribute_in(const cudaDeviceProp *p, enum cudaDeviceAttr attribute) {
  switch (attribute) {
  case cudaDevAttrMaxThreadsPerBlock: return p->maxThreadsPerBlock;
  case cudaDevAttrMaxBlockDimX: return p->maxThreadsDim[0];
  case cudaDevAttrMaxBlockDimY: return p->maxThreadsDim[1];
  case cudaDevAttrMaxBlockDimZ: return p->maxThreadsDim[2];
  case cudaDevAttrMaxGridDimX: return p->maxGridSize[0];
  case cudaDevAttrMaxGridDimY: return p->maxGridSize[1];
  case cudaDevAttrMaxGridDimZ: return p->maxGridSize[2];
  case cudaDevAttrMaxSharedMemoryPerBlock: return (int)p->sharedMemPerBlock;
  case cudaDevAttrTotalConstantMemory: return (int)p->totalConstMem;
  case cudaDevAttrWarpSize: return p->warpSize;
  case cudaDevAttrMaxPitch: return (int)p->memPitch;
  case cudaDevAttrMaxRegistersPerBlock: return p->regsPerBlock;
  case cudaDevAttrClockRate: return p->clockRate;
  case cudaDevAttrTextureAlignment: return (int)p->textureAlignment;
  case cudaDevAttrGpuOverlap: return p->deviceOverlap;
  case cudaDevAttrMultiProcessorCount: return p->multiProcessorCount;
  case cudaDevAttrCanMapHostMemory: return p->canMapHostMemory;
  case cudaDevAttrSurfaceAlignment: return (int)p->surfaceAlignment;
  case cudaDevAttrConcurrentKernels: return p->concurrentKernels;
  case cudaDevAttrMemoryClockRate: return p->memoryClockRate;
  case cudaDevAttrGlobalMemoryBusWidth: return p->memoryBusWidth;
  case cudaDevAttrL2CacheSize: return p->l2CacheSize;
  case cudaDevAttrMaxThreadsPerMultiProcessor: return p->maxThreadsPerMultiProcessor;
  case cudaDevAttrAsyncEngineCount: return p->asyncEngineCount;
  case cudaDevAttrUnifiedAddressing: return p->unifiedAddressing;
  case cudaDevAttrTexturePitchAlignment: return (int)p->texturePitchAlignment;
  case cudaDevAttrComputeCapabilityMajor: return p->major;
  case cudaDevAttrComputeCapabilityMinor: return p->minor;
  case cudaDevAttrStreamPrioritiesSupported: return p->streamPrioritiesSupported;
  case cudaDevAttrGlobalL1CacheSupported: return p->globalL1CacheSupported;
  case cudaDevAttrLocalL1CacheSupported: return p->localL1CacheSupported;
  case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return (int)p->sharedMemPerMultiprocessor;
  case cudaDevAttrMaxRegistersPerMultiprocessor: return p->regsPerMultiprocessor;
  case cudaDevAttrManagedMemory: return p->managedMemory;
  case cudaDevAttrHostNativeAtomicSupported: return p->hostNativeAtomicSupported;
  case cudaDevAttrSingleToDoublePrecisionPerfRatio: return p->singleToDoublePrecisionPerfRatio;
  case cudaDevAttrConcurrentManagedAccess: return p->concurrentManagedAccess;
  case cudaDevAttrComputePreemptionSupported: return p->computePreemptionSupported;
  case cudaDevAttrCanUseHostPointerForRegisteredMem: return p->canUseHostPointerForRegisteredMem;
  case cudaDevAttrMaxSharedMemoryPerBlockOptin: return (int)p->sharedMemPerBlockOptin;
  case cudaDevAttrHostRegisterSupported: return p->hostRegisterSupported;
  case cudaDevAttrDirectManagedMemAccessFromHost: return p->directManagedMemAccessFromHost;
  case cudaDevAttrMaxBlocksPerMultiprocessor: return p->maxBlocksPerMultiProcessor;
  case cudaDevAttrReservedSharedMemoryPerBlock: return (int)p->reservedSharedMemPerBlock;
  case cudaDevAttrHostRegisterReadOnlySupported: return p->hostRegisterReadOnlySupported;
  case cudaDevAttrMemoryPoolsSupported: return p->memoryPoolsSupported;
  default: return 0;
  }
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
  cudaDeviceProp properties;
  REQUIRE_VALID(value && attribute >= cudaDevAttrMaxThreadsPerBlock &&
                attribute <= cudaDevAttrIpcEventSupport);
  TRY(cudaGetDeviceProperties(&properties, device));
  *value = attribute_in(&properties, attribute);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device) {
  cudaDeviceProp p;
  REQUIRE_VALID(text && length > 0);
  TRY(cudaGetDeviceProperties(&p, device));
  snprintf(text, length, "%04x:%02x:%02x.0", p.pciDomainID, p.pciBusID, p.pciDeviceID);
  return cudaSuccess;
}

/* Takes domain:bus:device.function, where the first or the last may be missing. */
cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *text) {
  cudaDeviceProp p;
  unsigned parts[4] = {0};
  REQUIRE_VALID(device && text);
  int count = sscanf(text, "%x:%x:%x", &parts[1], &parts[2], &parts[3]);
  REQUIRE_VALID(count >= 2);
  const unsigned *address = &parts[count - 2];
  read_properties(&p);
  REQUIRE(address[0] == (unsigned)p.pciDomainID && address[1] == (unsigned)p.pciBusID &&
              address[2] == (unsigned)p.pciDeviceID,
          cudaErrorInvalidDevice);
  *device = 0;
  return cudaSuccess;
}
