// Uses the device code of other.cu, which has kernels and variables of the same private names.
#include <cstdio>

extern __device__ int total;
extern __constant__ int table[2];
extern __managed__ int both;
__device__ int twice(int x);
template <class T> __device__ T next(T x);
void launch_other(int *out);

static __device__ int own = 1;
template <int N> __global__ void add(int *out) { *out += N; }
static __global__ void same(int *out) {
  *out = next(twice(own)) + table[1];
  atomicAdd(&total, both);
}

int main() {
  int *out, seven = 7, sum = 0;
  cudaMallocManaged(&out, 2 * sizeof(int));
  cudaMemcpyToSymbol(own, &seven, sizeof seven);
  both = 5;
  same<<<1, 1>>>(out);
  add<1><<<1, 1>>>(out);
  launch_other(out + 1);
  if (cudaDeviceSynchronize()) return 1;
  cudaMemcpyFromSymbol(&sum, total, sizeof sum);
  printf("%d %d %d\n", out[0], out[1], sum);
}
