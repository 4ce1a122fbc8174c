#include <cstdio>

namespace shapes {

__device__ void put(float *place, float value) {
  *place = value;  // in the helper
}

template <int factor> __global__ void scale(float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    x[i] = factor * x[i] + 1;  // in the kernel
    put(y + i, expf(x[i]));    // the call
  }
}

__global__ void stride(float *x, const float *y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    if (y[i] > 2)  // the test
      x[i] = y[i] * 2;
    else
      x[i] = -y[i];  // one side
  }
}

}  // namespace shapes

int main() {
  float *x, *y;
  cudaMallocManaged(&x, 100 * sizeof *x);
  cudaMallocManaged(&y, 100 * sizeof *y);
  shapes::scale<2><<<2, 64>>>(x, y, 100);
  shapes::stride<<<1, 70>>>(x, y, 100);
  cudaDeviceSynchronize();
  printf("result %.3f\n", y[99]);
}
