// Two kernels, a result that depends on the arguments and the input, and a line about time.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef STEP
#define STEP 1
#endif

__global__ void chain(const float *x, float *y, int n, int turns) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = 0; k < turns; k += STEP) sum += x[i + k];
  y[i] = sum;
}

__global__ void never_launched(int *out) { *out = 1; }

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 0, turns;
  if (!n || scanf("%d", &turns) != 1) return puts("usage: echo TURNS | program N"), 3;
  float *x, *y;
  cudaMallocManaged(&x, (n + turns) * sizeof *x);
  cudaMallocManaged(&y, n * sizeof *y);
  for (int i = 0; i < n + turns; i++) x[i] = 2;
  clock_t start = clock();
  for (int i = 0; i < 6; i++) chain<<<(n + 255) / 256, 256>>>(x, y, n, turns);
  cudaDeviceSynchronize();
  printf("took %ld us\nlast %g\n", (long)(clock() - start), y[n - 1]);
}
