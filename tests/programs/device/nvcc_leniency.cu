// More that nvcc accepts and clang alone does not: launches as editors format them, qualifiers left
// to a template, one-sided __host__ __device__ functions and GNU habits.
#include "check.h"
#include <omp.h> // gcc has it with or without -fopenmp

__global__ void number(int *out) { out[blockIdx.y * blockDim.x + threadIdx.x] += threadIdx.x; }

template <class T> __device__ T scaled(T x) { return x; }
template <> int scaled<int>(int x) { return 10 * x + threadIdx.x; }

__device__ [[nodiscard]] int next(int x) { return x + 1; }

template <class T> __global__ void scale(T *out) {
  out[threadIdx.x] = next(scaled(out[threadIdx.x]));
}

int host_only() { return 7; }
__host__ __device__ int run_by_host() { return host_only(); }
__host__ __device__ int run_by_device() { return threadIdx.x + blockDim.x - 1; }

struct Defaulted {
  int value;
  __device__ Defaulted() = default;
  __device__ ~Defaulted() = default;
};

const float ratio = 1.5f;
const int slots = 2 * ratio;

#define AT(pointer, bytes) (*(int *)(pointer + bytes))

__global__ void walk(void *memory, const int *sizes, Defaulted extra) {
  __shared__ __device__ int count;
  __shared__ char table[slots][slots + 1];
  count = sizes[0] + sizeof table - 12;
  int n = count;
  void *cursor = memory;
#pragma unroll
#pragma unroll 2
  for (int i = 0; i < n; i++) {
    *(int *)cursor = i;
    cursor += 1 << 2;
  }
#pragma unroll 0
  for (int i = 0; i < n; i++)
    AT(memory, 4 * i) += extra.value;
  if (cursor > 0)
    *(int *)cursor = (char *)(cursor + 8 - 4) - (char *)memory + run_by_device();
#pragma unroll
}

// clang-format off
#define LAUNCH(kernel, ...) kernel << <1, 4 >> > (__VA_ARGS__)

int main(int argc, char **) {
  int *out = zeroed<int>(8);
  number << <1, 4 >> > (out);
  number<<<1, 8 >> 1 >> >(out);
  LAUNCH(number, out);
  number<<<{1, 2}, {4}>>>(out);
  scale<int> << < 1, 8 >> > (out);
  wait_for_kernels();
  for (int t = 0; t < 8; t++)
    CHECK(out[t] == 10 * (t < 4 ? 4 * t : t - 4) + t + 1);

  Defaulted extra;
  extra.value = 100;
  out[7] = 3;
  walk<<<1, 1>>>(out, out + 7, extra);
  wait_for_kernels();
  CHECK(out[0] == 100 && out[2] == 102 && out[3] == 16);

  int counts[argc + 40] = {0};
  for (int i = 0; i < argc + 40; i++)
    CHECK(counts[i] == 0);
  CHECK(run_by_host() == 7);
  CHECK(0 < run_by_host() < 2);
  return finish();
}
