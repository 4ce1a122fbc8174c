// What every GPU back end must do, a case at a time. double.h has a twin of each kernel.
#include <atomic>
#include <cassert>
#include <cstring>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "../../programs/runtime/checks.h"

__device__ int counters[4] = {1, 2, 3, 4};

__global__ void append_digit(int *number, int digit) { *number = 10 * *number + digit; }

__global__ void __launch_bounds__(64) say(int n) {
  printf("%d %s %5.2f|%.*s|%lld%%\n", n, "text", 2.5, 2, "abc", 1ll << 40);
  assert(n > 0);
}

__global__ void last_shared_word(int *result, int words) {
  extern __shared__ int staged[];
  staged[words - 1] = words;
  __syncthreads();
  *result = staged[words - 1];
}

struct Link {
  int *target;
};

__global__ void follow(Link *link) { *link->target += 7; }

static int read(const int *number) {
  int value;
  OK(cudaMemcpy(&value, number, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

static int *zero() {
  int *number;
  OK(cudaMalloc(&number, sizeof *number));
  OK(cudaMemset(number, 0, sizeof *number));
  return number;
}

static std::atomic<bool> is_open;

static void CUDART_CB gate(void *) {
  while (!is_open) usleep(200);
}

// Work behind a closed gate is not ready, and only what must wait for it does.
static void streams() {
  cudaStream_t blocking, independent, follower;
  cudaEvent_t start, stop;
  int *number = zero(), *other = zero(), pageable = 5, seen = 0;
  float milliseconds = -1;
  OK(cudaStreamCreate(&blocking));
  OK(cudaStreamCreateWithFlags(&independent, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&follower, cudaStreamNonBlocking));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&stop));
  append_digit<<<1, 1>>>(number, 1);
  OK(cudaEventRecord(start));
  OK(cudaEventSynchronize(start));

  OK(cudaLaunchHostFunc(blocking, gate, nullptr));
  append_digit<<<1, 1, 0, blocking>>>(number, 2);
  append_digit<<<1, 1>>>(number, 3);
  append_digit<<<1, 1, 0, cudaStreamPerThread>>>(number, 4);
  OK(cudaEventRecord(stop, cudaStreamPerThread));
  OK(cudaStreamWaitEvent(follower, stop));
  append_digit<<<1, 1, 0, follower>>>(number, 5);
  CHECK(cudaStreamQuery(blocking) == cudaErrorNotReady &&
        cudaEventQuery(stop) == cudaErrorNotReady);
  CHECK(cudaStreamQuery(follower) == cudaErrorNotReady && cudaStreamQuery(0) == cudaErrorNotReady);
  CHECK(cudaEventElapsedTime(&milliseconds, start, stop) == cudaErrorNotReady);
  OK(cudaStreamDestroy(blocking));

  OK(cudaMemcpyAsync(other, &pageable, sizeof pageable, cudaMemcpyHostToDevice, independent));
  pageable = 0;
  append_digit<<<1, 1, 0, independent>>>(other, 6);
  OK(cudaMemcpyAsync(&seen, other, sizeof seen, cudaMemcpyDeviceToHost, independent));
  OK(cudaStreamSynchronize(independent));
  CHECK(seen == 56);

  is_open = true;
  OK(cudaStreamSynchronize(follower));
  OK(cudaEventQuery(stop));
  OK(cudaEventElapsedTime(&milliseconds, start, stop));
  CHECK(read(number) == 12345 && milliseconds > 0);

  std::thread([=] { append_digit<<<1, 1, 0, cudaStreamLegacy>>>(number, 6); }).join();
  CHECK(read(number) == 123456);
}

// Pointers that a kernel finds in memory, and host memory that it is given directly.
static void pointers() {
  int *number = zero(), *pinned, *managed;
  Link *link;
  OK(cudaMallocManaged(&link, sizeof *link));
  OK(cudaMallocManaged(&managed, 2 * sizeof *managed));
  OK(cudaMallocHost(&pinned, sizeof *pinned));
  link->target = number;
  follow<<<1, 1>>>(link);
  CHECK(read(number) == 7);
  OK(cudaMemset(managed, 0, 2 * sizeof *managed));
  OK(cudaMemcpy(managed + 1, number, sizeof *number, cudaMemcpyDefault));
  link->target = managed + 1;
  *pinned = 4;
  follow<<<1, 1>>>(link);
  append_digit<<<1, 1>>>(pinned, 2);
  OK(cudaDeviceSynchronize());
  CHECK(managed[0] == 0 && managed[1] == 14 && *pinned == 42);
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
  append_digit<<<1, 1>>>(number, 1);
  CHECK(read(number) == 71);
}

static void functions() {
  cudaDeviceProp p;
  cudaFuncAttributes attributes;
  int *number = zero(), blocks;
  const int bytes = 60 << 10;
  OK(cudaGetDeviceProperties(&p, 0));
  last_shared_word<<<1, 1, bytes>>>(number, bytes / 4);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  const cudaFuncAttribute opt_in = cudaFuncAttributeMaxDynamicSharedMemorySize;
  FAILS(cudaFuncSetAttribute(last_shared_word, opt_in, p.sharedMemPerBlockOptin + 1),
        cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(last_shared_word, opt_in, bytes));
  last_shared_word<<<1, 1, bytes>>>(number, bytes / 4);
  CHECK(read(number) == bytes / 4);
  OK(cudaFuncGetAttributes(&attributes, say));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, append_digit, 256, 0));
  CHECK(attributes.maxThreadsPerBlock == 64 && p.warpSize == 32);
  printf("%s: %d.%d, %d multiprocessors, %zu shared, %d registers, %d blocks\n", p.name, p.major,
         p.minor, p.multiProcessorCount, p.sharedMemPerBlockOptin, attributes.numRegs, blocks);
}

static void failure() {
  int ten = 10, seen;
  void *pointer;
  OK(cudaMemcpyToSymbol(counters, &ten, sizeof ten));
  say<<<1, 1>>>(1);
  OK(cudaDeviceSynchronize());
  say<<<1, 1>>>(0);
  CHECK(cudaGetLastError() == cudaSuccess && cudaStreamSynchronize(0) == cudaErrorAssert);
  CHECK(cudaMalloc(&pointer, 4) == cudaErrorAssert && cudaGetLastError() == cudaErrorAssert);
  CHECK(cudaGetLastError() == cudaErrorAssert);
  OK(cudaDeviceReset());
  OK(cudaMemcpyFromSymbol(&seen, counters, sizeof seen));
  CHECK(seen == 1);
  say<<<1, 1>>>(2); // exit shows what it prints
}

static void forked() {
  void *pointer;
  int status;
  OK(cudaMalloc(&pointer, 4));
  if (!fork()) _exit(cudaMalloc(&pointer, 4));
  CHECK(wait(&status) > 0 && WEXITSTATUS(status) == cudaErrorInitializationError);
}

// The codes of a typical program's calls, whatever they are.
static void codes() {
  int count = -1, *number = nullptr, value = 0;
  cudaError_t found[5];
  found[0] = cudaGetDeviceCount(&count);
  found[1] = cudaMalloc(&number, sizeof *number);
  cudaGetLastError();
  if (number) cudaMemset(number, 0, sizeof *number);
  if (number || !count) append_digit<<<1, 1>>>(number ? number : &value, 3);
  found[2] = cudaGetLastError();
  found[3] = cudaDeviceSynchronize();
  found[4] = cudaMemcpy(&value, number, sizeof value, cudaMemcpyDeviceToHost);
  for (cudaError_t error : found) printf("%d ", error);
  printf("count %d value %d\n", count, value);
}

int main(int, char **arguments) {
#define CASE(name) if (!strcmp(arguments[1], #name)) name()
  CASE(streams);
  CASE(pointers);
  CASE(functions);
  CASE(failure);
  CASE(forked);
  CASE(codes);
  fputs("ok\n", stderr);
}
