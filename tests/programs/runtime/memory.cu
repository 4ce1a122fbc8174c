// Every kind of allocation, copy and memset, device variables, and the errors that misuse gives.
#include <cstdint>
#include <cuda.h>
#include <vector>

#include "checks.h"

__device__ int counters[4] = {1, 2, 3, 4};
__constant__ float factor;
__managed__ int shared_total = 40;

__global__ void add_index(int *values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += i;
}

__global__ void number_cells(cudaPitchedPtr volume) {
  char *row = (char *)volume.ptr + (blockIdx.y * volume.ysize + blockIdx.x) * volume.pitch;
  ((int *)row)[threadIdx.x] = 10000 * blockIdx.y + 100 * blockIdx.x + threadIdx.x;
}

__global__ void use_variables() {
  counters[threadIdx.x] *= (int)factor;
  atomicAdd(&shared_total, 1);
}

static cudaMemoryType type_of(const void *pointer) {
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

static void linear() {
  const int n = 1500001;  // large enough for several threads, and ragged
  std::vector<int> host(n, 5);
  int *a, *b;
  OK(cudaMalloc(&a, n * sizeof(int)));
  OK(cudaMalloc((void **)&b, n * sizeof(int)));
  CHECK((uintptr_t)a % 256 == 0 && type_of(a + n - 1) == cudaMemoryTypeDevice);
  CHECK(type_of(host.data()) == cudaMemoryTypeUnregistered);
  OK(cudaMemcpy(a, host.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  add_index<<<(n + 255) / 256, 256>>>(a, n);
  OK(cudaMemset(b, 0x1ff, n * sizeof(int)));
  OK(cudaMemcpyPeer(b + 1, 0, a + 1, 0, (n - 2) * sizeof(int)));
  OK(cudaMemcpy(host.data(), b, n * sizeof(int), cudaMemcpyDefault));
  for (int i = 0; i < n; i++) CHECK(host[i] == (i == 0 || i == n - 1 ? -1 : i + 5));

  FAILS(cudaMemcpy(a + 1, b, n * sizeof(int), cudaMemcpyDeviceToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(nullptr, b, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(a, b, 4, (cudaMemcpyKind)7), cudaErrorInvalidMemcpyDirection);
  FAILS(cudaMemset(host.data(), 0, 4), cudaErrorInvalidValue);
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  FAILS(cudaFree(a + 1), cudaErrorInvalidValue);
  FAILS(cudaFree(host.data()), cudaErrorInvalidValue);
  FAILS(cudaFreeHost(a), cudaErrorInvalidValue);
  OK(cudaFree(a));
  FAILS(cudaFree(a), cudaErrorInvalidValue);
  FAILS(cudaMemset(a, 0, 4), cudaErrorInvalidValue);
  OK(cudaFree(b));
  OK(cudaFree(nullptr));

  size_t before, after, total;
  OK(cudaMemGetInfo(&before, &total));
  FAILS(cudaMalloc(&a, total + 1), cudaErrorMemoryAllocation);
  FAILS(cudaMalloc(&a, SIZE_MAX), cudaErrorMemoryAllocation);
  OK(cudaMalloc(&a, 8 << 20));
  OK(cudaMemGetInfo(&after, &total));
  CHECK(after + (8 << 20) <= before && before <= total);
  OK(cudaFree(a));
}

static void pitched() {
  const int width = 300, height = 700;
  std::vector<int> host(width * height), back(width * height);
  for (int i = 0; i < width * height; i++) host[i] = i;
  const size_t row = width * sizeof(int);
  int *image;
  size_t pitch;
  OK(cudaMallocPitch(&image, &pitch, row, height));
  CHECK(pitch >= row && pitch % 32 == 0);
  OK(cudaMemcpy2D(image, pitch, host.data(), row, row, height, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(image + 2, pitch, 0, 3 * sizeof(int), height - 1));
  OK(cudaMemcpy2DAsync(back.data(), row, image, pitch, row, height, cudaMemcpyDeviceToHost));
  OK(cudaDeviceSynchronize());
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      CHECK(back[y * width + x] == (x >= 2 && x < 5 && y < height - 1 ? 0 : y * width + x));
  FAILS(cudaMemcpy2D(image, pitch, host.data(), row - 1, row, 2, cudaMemcpyHostToDevice),
        cudaErrorInvalidPitchValue);
  OK(cudaFree(image));

  cudaPitchedPtr volume;
  OK(cudaMalloc3D(&volume, make_cudaExtent(9 * sizeof(int), 7, 5)));
  number_cells<<<dim3(7, 5), 9>>>(volume);
  OK(cudaMemset3D(volume, 0, make_cudaExtent(3 * sizeof(int), 4, 2)));
  int box[3][4][6] = {};
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = volume;
  copy.srcPos = make_cudaPos(2 * sizeof(int), 3, 1);
  copy.dstPtr = make_cudaPitchedPtr(box, sizeof box[0][0], 6, 4);
  copy.dstPos = make_cudaPos(sizeof(int), 1, 0);
  copy.extent = make_cudaExtent(5 * sizeof(int), 3, 3);
  copy.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3D(&copy));
  for (int z = 0; z < 3; z++)
    for (int y = 0; y < 4; y++)
      for (int x = 0; x < 6; x++) {
        bool zero = x == 0 || y == 0 || (x == 1 && y == 1 && z == 0);
        CHECK(box[z][y][x] == (zero ? 0 : 10000 * (z + 1) + 100 * (y + 2) + x + 1));
      }
  cudaMemcpy3DPeerParms peer = {};
  peer.srcPtr = peer.dstPtr = volume;
  peer.srcPos = make_cudaPos(8 * sizeof(int), 6, 4);
  peer.extent = make_cudaExtent(sizeof(int), 1, 1);
  OK(cudaMemcpy3DPeer(&peer));
  OK(cudaMemcpy(box, volume.ptr, sizeof(int), cudaMemcpyDeviceToHost));
  CHECK(box[0][0][0] == 40608);
  copy.srcPos.y = 5;
  FAILS(cudaMemcpy3D(&copy), cudaErrorInvalidValue);
  OK(cudaFree(volume.ptr));
}

static void reachable_from_both_sides() {
  int *pinned, *mapped, *managed, *pooled, ordinary[64] = {};
  OK(cudaHostAlloc(&pinned, 64 * sizeof(int), cudaHostAllocMapped));
  OK(cudaMallocManaged(&managed, 64 * sizeof(int)));
  OK(cudaHostRegister(ordinary, sizeof ordinary, cudaHostRegisterMapped));
  FAILS(cudaHostRegister(ordinary + 1, 4, 0), cudaErrorHostMemoryAlreadyRegistered);
  CHECK(type_of(pinned) == cudaMemoryTypeHost && type_of(ordinary) == cudaMemoryTypeHost);
  CHECK(type_of(managed) == cudaMemoryTypeManaged);
  for (int i = 0; i < 64; i++) pinned[i] = 1, managed[i] = 2;

  cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
  OK(cudaMemAdvise(managed, 256, cudaMemAdviseSetPreferredLocation, device));
  OK(cudaMemPrefetchAsync(managed, 256, device, 0));
#if CUDART_VERSION < 13000
  OK(cudaMemPrefetchAsync(managed, 256, cudaCpuDeviceId));
  FAILS(cudaMemPrefetchAsync(managed, 256, 5), cudaErrorInvalidDevice);
#endif
  add_index<<<1, 64>>>(managed, 64);
  OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
  add_index<<<1, 64>>>(mapped, 64);
  OK(cudaHostGetDevicePointer(&mapped, ordinary, 0));
  add_index<<<1, 64>>>(mapped, 64);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 64; i++) CHECK(ordinary[i] == i && pinned[i] == i + 1 && managed[i] == i + 2);

  cudaMemPool_t pool;
  uint64_t threshold = UINT64_MAX, read = 0;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &read));
  OK(cudaMallocAsync(&pooled, 256, cudaStreamPerThread));
  OK(cudaMemsetAsync(pooled, 1, 256, cudaStreamPerThread));
  OK(cudaMemcpyAsync(pinned, pooled, 256, cudaMemcpyDeviceToHost, cudaStreamPerThread));
  OK(cudaFreeAsync(pooled, cudaStreamPerThread));
  OK(cudaStreamSynchronize(cudaStreamPerThread));
  CHECK(pinned[63] == 0x01010101 && read == threshold);

  OK(cudaHostUnregister(ordinary));
  FAILS(cudaHostUnregister(ordinary), cudaErrorHostMemoryNotRegistered);
  FAILS(cudaFree(pinned), cudaErrorInvalidValue);
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
}

static void variables() {
  float three = 3;
  int ten = 10, seen[4];
  void *address;
  size_t size;
  CHECK(shared_total == 40);
  shared_total += 2;
  OK(cudaMemcpyToSymbol(factor, &three, sizeof three));
  OK(cudaMemcpyToSymbolAsync(counters, &ten, sizeof ten, 2 * sizeof(int)));
  use_variables<<<1, 4>>>();
  add_index<<<1, 1>>>(&shared_total, 1);
  OK(cudaGetLastError());
  OK(cudaMemcpyFromSymbol(seen, counters, sizeof seen));
  CHECK(seen[0] == 3 && seen[1] == 6 && seen[2] == 30 && seen[3] == 12 && shared_total == 46);

  OK(cudaGetSymbolSize(&size, counters));
  OK(cudaGetSymbolAddress(&address, counters));
  OK(cudaMemset(address, 0, sizeof(int)));
  OK(cudaMemcpy(seen, address, size, cudaMemcpyDeviceToHost));
  CHECK(size == sizeof seen && seen[0] == 0 && seen[1] == 6);
  FAILS(cudaMemcpyToSymbol(counters, seen, sizeof seen, 4), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(ten, seen, 4), cudaErrorInvalidSymbol);
  FAILS(cudaFree(address), cudaErrorInvalidValue);
}

static int hint_of(const char *start, size_t bytes, cudaMemRangeAttribute attribute) {
  int value;
  OK(cudaMemRangeGetAttribute(&value, sizeof value, attribute, start, bytes));
  return value;
}

// An answer holds only if it does for every page of the range.
static void hints() {
  const size_t half = 2 << 20;
  const cudaMemLocation device = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost};
  char *start;
  int accessors[3];
  OK(cudaMallocManaged(&start, 2 * half));
  OK(cudaMemAdvise(start, half, cudaMemAdviseSetReadMostly, device));
  CHECK(hint_of(start, half, cudaMemRangeAttributeReadMostly));
  CHECK(!hint_of(start, 2 * half, cudaMemRangeAttributeReadMostly));
  OK(cudaMemAdvise(start, 2 * half, cudaMemAdviseSetPreferredLocation, host));
  OK(cudaMemAdvise(start, half, cudaMemAdviseUnsetPreferredLocation, host));
  CHECK(hint_of(start, 2 * half, cudaMemRangeAttributePreferredLocation) == cudaInvalidDeviceId);
  CHECK(hint_of(start + 2 * half - 1, 1, cudaMemRangeAttributePreferredLocation) == cudaCpuDeviceId);
  OK(cudaMemPrefetchAsync(start, 2 * half, device, 0));
  CHECK(hint_of(start, 2 * half, cudaMemRangeAttributeLastPrefetchLocation) == 0);
  CHECK(hint_of(start, 1, cudaMemRangeAttributeLastPrefetchLocationType) == device.type);
  OK(cudaMemAdvise(start, half, cudaMemAdviseSetAccessedBy, device));
  OK(cudaMemRangeGetAttribute(accessors, sizeof accessors, cudaMemRangeAttributeAccessedBy, start, 1));
  CHECK(accessors[0] == 0 && accessors[1] == cudaInvalidDeviceId && accessors[2] == accessors[1]);
  FAILS(cudaMemRangeGetAttribute(accessors, 8, cudaMemRangeAttributeReadMostly, start, 1),
        cudaErrorInvalidValue);
  OK(cudaFree(start));
  OK(cudaMallocManaged(&start, 2 * half));
  CHECK(!hint_of(start, half, cudaMemRangeAttributeReadMostly));
  OK(cudaFree(start));
}

int main() {
  linear();
  hints();
  pitched();
  reachable_from_both_sides();
  variables();
  puts("ok");
}
