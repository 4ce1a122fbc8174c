// Launches and their errors, streams, events, callbacks, device queries, occupancy and reset.
#include <cassert>
#include <cstring>
#include <cuda_profiler_api.h>
#include <thread>
#include <vector>

#include "checks.h"

template <class T> __global__ void add(T *total, T amount) { atomicAdd(total, amount); }

__global__ void __launch_bounds__(64) bounded(int *total) { atomicAdd(total, 1); }

__global__ void use_last_shared_word(int *result, int words) {
  extern __shared__ int staged[];
  if (threadIdx.x == 1) staged[words - 1] = words;
  __syncthreads();
  if (threadIdx.x == 0) *result = staged[words - 1];
}

__global__ void require_positive(int n) { assert(n > 0); }

static int *total;

static int take_total() {
  OK(cudaDeviceSynchronize());
  int value = *total;
  *total = 0;
  return value;
}

static int launch_and_give_two() {
  add<<<1, 1>>>(total, 1000);
  return 2;
}

static void launches() {
  int amount = 3;
  void *args[] = {&total, &amount};
  OK(cudaLaunchKernel(add<int>, dim3(2, 2), 5, args));
  OK(cudaLaunchKernel((const void *)add<int>, 1, 1, args, 0, nullptr));
  CHECK(take_total() == 63);
  add<<<3, 4>>>(total, launch_and_give_two());
  CHECK(take_total() == 1024);

  FAILS(cudaLaunchKernel((const void *)take_total, 1, 1, args, 0, nullptr),
        cudaErrorInvalidDeviceFunction);
  const dim3 grids[] = {{1, 65536}, {0}, {1}, {1}}, blocks[] = {{1}, {1}, {1, 1, 65}, {41, 25}};
  for (int i = 0; i < 4; i++) {
    add<<<grids[i], blocks[i]>>>(total, 1);
    CHECK(cudaGetLastError() != cudaSuccess);
  }
  const char *name;
  OK(cudaFuncGetName(&name, bounded));
  CHECK(!strcmp(name, "_Z7boundedPi"));
  bounded<<<1, 65>>>(total);
  CHECK(cudaGetLastError() != cudaSuccess && take_total() == 0);
  bounded<<<1, 64>>>(total);
  CHECK(take_total() == 64);

  const int bytes = 90 << 10;
  use_last_shared_word<<<1, 2, bytes>>>(total, bytes / 4);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue && take_total() == 0);
  const cudaFuncAttribute opt_in = cudaFuncAttributeMaxDynamicSharedMemorySize;
  FAILS(cudaFuncSetAttribute(use_last_shared_word, opt_in, 1 << 20), cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(use_last_shared_word, opt_in, bytes));
  use_last_shared_word<<<1, 2, bytes>>>(total, bytes / 4);
  CHECK(take_total() == bytes / 4);

  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++)
    threads.emplace_back([] {
      for (int j = 0; j < 50; j++) add<<<20, 32, 0, cudaStreamPerThread>>>(total, 1);
      OK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  for (std::thread &thread : threads) thread.join();
  CHECK(take_total() == 4 * 50 * 20 * 32);
}

static void CUDART_CB double_total(void *) { *total *= 2; }

static void CUDART_CB copy_total(cudaStream_t, cudaError_t status, void *result) {
  *(int *)result = status == cudaSuccess ? *total : -1;
}

static void streams_and_events() {
  cudaStream_t first, second;
  cudaEvent_t start, stop, untimed;
  int least, greatest, priority, seen = 0;
  unsigned flags;
  float milliseconds;
  OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreateWithPriority(&second, cudaStreamNonBlocking, -100));
  OK(cudaStreamGetPriority(second, &priority));
  OK(cudaStreamGetFlags(second, &flags));
  CHECK(priority == greatest && greatest <= least && flags == cudaStreamNonBlocking);
  cudaStreamAttrValue hint;
  hint.accessPolicyWindow = {total, 0, 1, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  OK(cudaStreamSetAttribute(first, cudaStreamAttributeAccessPolicyWindow, &hint));
  FAILS(cudaStreamSetAttribute(first, (cudaStreamAttrID)2, &hint), cudaErrorInvalidValue);
  cudaStreamAttrValue read;
  OK(cudaStreamGetAttribute(second, cudaStreamAttributeAccessPolicyWindow, &read));
  CHECK(!read.accessPolicyWindow.base_ptr);
  OK(cudaStreamCopyAttributes(second, first));
  OK(cudaStreamGetAttribute(second, cudaStreamAttributeAccessPolicyWindow, &read));
  CHECK(read.accessPolicyWindow.base_ptr == total && read.accessPolicyWindow.hitRatio == 1);
  OK(cudaStreamGetDevice(second, &priority));
  CHECK(priority == 0);
  OK(cudaCtxResetPersistingL2Cache());
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&stop, cudaEventBlockingSync));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  FAILS(cudaEventElapsedTime(&milliseconds, start, stop), cudaErrorInvalidResourceHandle);

  OK(cudaEventRecord(start, first));
  add<<<1, 5, 0, first>>>(total, 1);
  OK(cudaLaunchHostFunc(first, double_total, nullptr));
  OK(cudaEventRecord(untimed, first));
  OK(cudaStreamWaitEvent(second, untimed));
  add<<<1, 1, 0, second>>>(total, 1);
  OK(cudaStreamAddCallback(second, copy_total, &seen, 0));
  OK(cudaEventRecord(stop, second));
  OK(cudaEventSynchronize(stop));
  OK(cudaEventQuery(stop));
  OK(cudaStreamQuery(second));
  OK(cudaEventElapsedTime(&milliseconds, start, stop));
  CHECK(seen == 11 && take_total() == 11 && milliseconds > 0);
  FAILS(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);

  OK(cudaStreamDestroy(first));
  OK(cudaEventDestroy(start));
#ifdef __POLYLIFT__  // CUDA leaves a destroyed handle undefined
  FAILS(cudaStreamSynchronize(first), cudaErrorInvalidResourceHandle);
  FAILS(cudaEventRecord(start), cudaErrorInvalidResourceHandle);
#endif
}

static void queries() {
  cudaDeviceProp p;
  int count, value, grid, block;
  char bus[32];
  size_t limit;
  OK(cudaGetDeviceCount(&count));
  FAILS(cudaSetDevice(count), cudaErrorInvalidDevice);
  OK(cudaGetDeviceProperties(&p, 0));
  CHECK(p.name[0] && p.major >= 8 && p.warpSize == 32 && p.sharedMemPerBlock == 49152);
  const struct {
    cudaDeviceAttr attribute;
    int value;
  } attributes[] = {{cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
                    {cudaDevAttrMaxThreadsPerBlock, 1024},
                    {cudaDevAttrMaxBlockDimZ, 64},
                    {cudaDevAttrMaxGridDimX, 2147483647},
                    {cudaDevAttrMaxGridDimY, 65535},
                    {cudaDevAttrComputeCapabilityMajor, p.major},
                    {cudaDevAttrMaxSharedMemoryPerBlockOptin, (int)p.sharedMemPerBlockOptin},
                    {cudaDevAttrL2CacheSize, p.l2CacheSize},
                    {cudaDevAttrManagedMemory, 1}};
  for (auto &expected : attributes) {
    OK(cudaDeviceGetAttribute(&value, expected.attribute, 0));
    CHECK(value == expected.value && value > 0);
  }
  OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  OK(cudaDeviceGetByPCIBusId(&value, bus));
  CHECK(value == 0);
  OK(cudaRuntimeGetVersion(&value));
  CHECK(value == CUDART_VERSION);
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
  CHECK(limit == 4096);
  CHECK(!strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
  CHECK(!strcmp(cudaGetErrorString(cudaSuccess), "no error") && cudaErrorAssert == 710);
#if CUDART_VERSION < 13000
  CHECK(p.clockRate > 0 && p.deviceOverlap && p.computeMode == cudaComputeModeDefault);
  OK(cudaThreadSynchronize());
#endif

  cudaFuncAttributes function;
  OK(cudaFuncSetCacheConfig(bounded, cudaFuncCachePreferL1));
  OK(cudaFuncGetAttributes(&function, bounded));
  CHECK(function.maxThreadsPerBlock == 64 && function.sharedSizeBytes == 0);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, use_last_shared_word, 256, 0));
  CHECK(value == p.maxThreadsPerMultiProcessor / 256);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, use_last_shared_word, 32, 40 << 10));
  CHECK(value == (int)(p.sharedMemPerMultiprocessor / ((40 << 10) + p.reservedSharedMemPerBlock)));
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
  CHECK(block == 64 && grid >= p.multiProcessorCount);
}

static void failure_and_reset() {
  void *pointer;
  require_positive<<<1, 1>>>(1);
  OK(cudaDeviceSynchronize());
  require_positive<<<1, 1>>>(0);
  CHECK(cudaDeviceSynchronize() == cudaErrorAssert && cudaMalloc(&pointer, 4) == cudaErrorAssert);
  CHECK(cudaDeviceReset() == cudaSuccess);
#ifdef __POLYLIFT__  // some drivers need a new process after an assert
  FAILS(cudaFree(total), cudaErrorInvalidValue);
  require_positive<<<1, 1>>>(1);
  OK(cudaDeviceSynchronize());
#endif
}

int main() {
  OK(cudaProfilerStart());
  OK(cudaMallocManaged(&total, sizeof *total));
  *total = 0;
  launches();
  streams_and_events();
  queries();
  failure_and_reset();
  puts("ok");
}
