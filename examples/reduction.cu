// A sum with shared memory, barriers, warp shuffles and an atomic.
//   polylift run examples/reduction.cu -- 5000000
//   polylift explain examples/reduction.cu
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kThreads = 256;

__global__ void sum(const int *values, int n, unsigned long long *total) {
  __shared__ int partial[kThreads];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? values[i] : 0;
  __syncthreads();
  for (int stride = kThreads / 2; stride >= 32; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t < 32) {
    int value = partial[t];
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0u, value, offset);
    if (t == 0) atomicAdd(total, (unsigned long long)value);
  }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1 << 22;
  if (n <= 0) {
    fprintf(stderr, "the count must be positive\n");
    return 2;
  }
  std::vector<int> values(n);
  unsigned long long expected = 0, total = 0;
  for (int i = 0; i < n; i++) expected += values[i] = i % 1000;

  int *device_values;
  unsigned long long *device_total;
  cudaMalloc(&device_values, n * sizeof(int));
  cudaMalloc(&device_total, sizeof total);
  cudaMemcpy(device_values, values.data(), n * sizeof(int), cudaMemcpyHostToDevice);
  cudaMemset(device_total, 0, sizeof total);
  sum<<<(n + kThreads - 1) / kThreads, kThreads>>>(device_values, n, device_total);
  cudaMemcpy(&total, device_total, sizeof total, cudaMemcpyDeviceToHost);
  cudaFree(device_values);
  cudaFree(device_total);

  printf("sum of %d values: %llu, expected %llu\n", n, total, expected);
  return total != expected;
}
