// y = a * x + y on a million elements:  polylift run examples/saxpy.cu
#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
  const int n = 1000000;
  float *x, *y;
  cudaMallocManaged(&x, n * sizeof(float));
  cudaMallocManaged(&y, n * sizeof(float));
  for (int i = 0; i < n; i++) {
    x[i] = i;
    y[i] = 1;
  }

  saxpy<<<(n + 255) / 256, 256>>>(n, 2.0f, x, y);
  if (cudaError_t error = cudaDeviceSynchronize()) {
    printf("%s\n", cudaGetErrorString(error));
    return 1;
  }

  int wrong = 0;
  for (int i = 0; i < n; i++) wrong += y[i] != 2.0f * i + 1;
  printf("saxpy on %d elements: %d wrong\n", n, wrong);
  cudaFree(x);
  cudaFree(y);
  return wrong != 0;
}
