/* What the device says about itself: the limits of compute capability 8.0, and its own size. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>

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

void plrt_describe(const struct device *device, cudaDeviceProp *properties) {
  *properties = common_properties;
  device->describe(properties);
}

/* Programs ask for attributes before every launch, so the device is asked only once. */
const cudaDeviceProp *plrt_properties(void) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  if (!process->properties.major) plrt_describe(process->device, &process->properties);
  pthread_mutex_unlock(&process->lock);
  return &process->properties;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  REQUIRE_VALID(properties);
  REQUIRE_DEVICE(device);
  *properties = *plrt_properties();
  return cudaSuccess;
}

#define FIELD(name) {offsetof(cudaDeviceProp, name), sizeof common_properties.name}

/* Attributes that are not listed belong to features that polylift lacks. */
static const struct {
  unsigned short offset, size;
} fields[cudaDevAttrIpcEventSupport + 1] = {
    [cudaDevAttrMaxThreadsPerBlock] = FIELD(maxThreadsPerBlock),
    [cudaDevAttrMaxBlockDimX] = FIELD(maxThreadsDim[0]),
    [cudaDevAttrMaxBlockDimY] = FIELD(maxThreadsDim[1]),
    [cudaDevAttrMaxBlockDimZ] = FIELD(maxThreadsDim[2]),
    [cudaDevAttrMaxGridDimX] = FIELD(maxGridSize[0]),
    [cudaDevAttrMaxGridDimY] = FIELD(maxGridSize[1]),
    [cudaDevAttrMaxGridDimZ] = FIELD(maxGridSize[2]),
    [cudaDevAttrMaxSharedMemoryPerBlock] = FIELD(sharedMemPerBlock),
    [cudaDevAttrTotalConstantMemory] = FIELD(totalConstMem),
    [cudaDevAttrWarpSize] = FIELD(warpSize),
    [cudaDevAttrMaxPitch] = FIELD(memPitch),
    [cudaDevAttrMaxRegistersPerBlock] = FIELD(regsPerBlock),
    [cudaDevAttrClockRate] = FIELD(clockRate),
    [cudaDevAttrTextureAlignment] = FIELD(textureAlignment),
    [cudaDevAttrGpuOverlap] = FIELD(deviceOverlap),
    [cudaDevAttrMultiProcessorCount] = FIELD(multiProcessorCount),
    [cudaDevAttrCanMapHostMemory] = FIELD(canMapHostMemory),
    [cudaDevAttrSurfaceAlignment] = FIELD(surfaceAlignment),
    [cudaDevAttrConcurrentKernels] = FIELD(concurrentKernels),
    [cudaDevAttrMemoryClockRate] = FIELD(memoryClockRate),
    [cudaDevAttrGlobalMemoryBusWidth] = FIELD(memoryBusWidth),
    [cudaDevAttrL2CacheSize] = FIELD(l2CacheSize),
    [cudaDevAttrMaxThreadsPerMultiProcessor] = FIELD(maxThreadsPerMultiProcessor),
    [cudaDevAttrAsyncEngineCount] = FIELD(asyncEngineCount),
    [cudaDevAttrUnifiedAddressing] = FIELD(unifiedAddressing),
    [cudaDevAttrTexturePitchAlignment] = FIELD(texturePitchAlignment),
    [cudaDevAttrComputeCapabilityMajor] = FIELD(major),
    [cudaDevAttrComputeCapabilityMinor] = FIELD(minor),
    [cudaDevAttrStreamPrioritiesSupported] = FIELD(streamPrioritiesSupported),
    [cudaDevAttrGlobalL1CacheSupported] = FIELD(globalL1CacheSupported),
    [cudaDevAttrLocalL1CacheSupported] = FIELD(localL1CacheSupported),
    [cudaDevAttrMaxSharedMemoryPerMultiprocessor] = FIELD(sharedMemPerMultiprocessor),
    [cudaDevAttrMaxRegistersPerMultiprocessor] = FIELD(regsPerMultiprocessor),
    [cudaDevAttrManagedMemory] = FIELD(managedMemory),
    [cudaDevAttrHostNativeAtomicSupported] = FIELD(hostNativeAtomicSupported),
    [cudaDevAttrSingleToDoublePrecisionPerfRatio] = FIELD(singleToDoublePrecisionPerfRatio),
    [cudaDevAttrConcurrentManagedAccess] = FIELD(concurrentManagedAccess),
    [cudaDevAttrComputePreemptionSupported] = FIELD(computePreemptionSupported),
    [cudaDevAttrCanUseHostPointerForRegisteredMem] = FIELD(canUseHostPointerForRegisteredMem),
    [cudaDevAttrMaxSharedMemoryPerBlockOptin] = FIELD(sharedMemPerBlockOptin),
    [cudaDevAttrHostRegisterSupported] = FIELD(hostRegisterSupported),
    [cudaDevAttrDirectManagedMemAccessFromHost] = FIELD(directManagedMemAccessFromHost),
    [cudaDevAttrMaxBlocksPerMultiprocessor] = FIELD(maxBlocksPerMultiProcessor),
    [cudaDevAttrReservedSharedMemoryPerBlock] = FIELD(reservedSharedMemPerBlock),
    [cudaDevAttrHostRegisterReadOnlySupported] = FIELD(hostRegisterReadOnlySupported),
    [cudaDevAttrMemoryPoolsSupported] = FIELD(memoryPoolsSupported),
    [cudaDevAttrKernelExecTimeout] = FIELD(kernelExecTimeoutEnabled),
    [cudaDevAttrIntegrated] = FIELD(integrated),
    [cudaDevAttrComputeMode] = FIELD(computeMode),
    [cudaDevAttrEccEnabled] = FIELD(ECCEnabled),
    [cudaDevAttrPciBusId] = FIELD(pciBusID),
    [cudaDevAttrPciDeviceId] = FIELD(pciDeviceID),
    [cudaDevAttrPciDomainId] = FIELD(pciDomainID),
    [cudaDevAttrTccDriver] = FIELD(tccDriver),
    [cudaDevAttrPageableMemoryAccess] = FIELD(pageableMemoryAccess),
};

/* Both supported architectures put the low half of a size first. */
void plrt_set_attribute(cudaDeviceProp *properties, enum cudaDeviceAttr attribute, int value) {
  memcpy((char *)properties + fields[attribute].offset, &(size_t){(unsigned)value},
         fields[attribute].size);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
  REQUIRE_VALID(value && attribute >= cudaDevAttrMaxThreadsPerBlock &&
                attribute <= cudaDevAttrIpcEventSupport);
  REQUIRE_DEVICE(device);
  *value = 0;
  if (fields[attribute].size)
    memcpy(value, (const char *)plrt_properties() + fields[attribute].offset, sizeof *value);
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
  TRY(cudaGetDeviceProperties(&p, 0));
  REQUIRE(address[0] == (unsigned)p.pciDomainID && address[1] == (unsigned)p.pciBusID &&
              address[2] == (unsigned)p.pciDeviceID,
          cudaErrorInvalidDevice);
  *device = 0;
  return cudaSuccess;
}
