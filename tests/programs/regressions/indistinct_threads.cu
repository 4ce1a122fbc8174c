// Kernels that do nothing still launch, and threads that a kernel cannot tell apart act in step.
#include <cstdio>

__global__ void nothing() {}
__global__ void only_a_barrier() { __syncthreads(); }

// Launched with eight rows, all of which load an element before any stores it.
__global__ void add_column(int n, float *x, const float *a) {
  for (int j = 0; j < n; j++) x[threadIdx.x] += a[j * 32 + threadIdx.x];
}

__global__ void count(int *total) { atomicAdd(total, 1); }

int main() {
  float *x, *a;
  int *total;
  cudaMallocManaged(&x, 32 * sizeof(float));
  cudaMallocManaged(&a, 100 * 32 * sizeof(float));
  cudaMallocManaged(&total, sizeof(int));
  for (int i = 0; i < 100 * 32; i++) a[i] = 1, x[i % 32] = 0, *total = 0;
  nothing<<<2, 3>>>();
  only_a_barrier<<<2, 64>>>();
  add_column<<<1, dim3(32, 8)>>>(100, x, a);
  count<<<3, dim3(32, 8)>>>(total);
  if (cudaDeviceSynchronize() || x[5] != 100 || *total != 3 * 32 * 8) {
    printf("x = %g, total = %d\n", x[5], *total);
    return 1;
  }
  puts("ok");
}
