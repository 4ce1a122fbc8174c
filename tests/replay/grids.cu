// Kernels with no launch. Threads never race, even if c overlaps a or m exceeds n.

__global__ void rows(int m, int n, double *c, const double *a, const double *b) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k < m)
    for (int i = 0; i < m; i++) c[k * m + i] += a[k * m + m - 1 - i] * b[i * n + i];
}

__global__ void strides(int m, int n, double *c, const double *a, const double *b) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < m * n; i += gridDim.x * blockDim.x)
    c[i] = a[i] - b[i];
}

__global__ void rotate(int m, int n, double *c, const double *a, const double *b) {
  __shared__ double row[8];
  __shared__ double *chosen[8];
  double own[2] = {b[n], b[threadIdx.x]};
  chosen[threadIdx.x] = own + m % 2;
  row[threadIdx.x] = a[blockIdx.x * 8 + threadIdx.x];
  __syncthreads();
  *chosen[threadIdx.x] += row[(threadIdx.x + 3) % 8];
  __syncthreads();
  c[blockIdx.x * 8 + threadIdx.x] = own[0] + 2 * own[1];
}
