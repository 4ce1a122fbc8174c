// Kernels with no launch. All have the same parameters, so that the tests can run each on the same
// inputs: n and m are at most 12, a and b have 512 elements, and blocks have at most 16 threads.
#define K(name) __global__ void name(int n, int m, double *a, const double *b)
#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)

K(lower_product) {
  int k = X, j = Y;
  if (k < m && j < n)
    for (int i = 0; i <= k; i++) a[k * n + j] += b[k * m + i] * b[i * m];
}
K(early_return) {
  unsigned i = X, j = Y;
  if (i >= n || j >= m) return;
  a[j * n + i] = b[i * m + j];
}
K(interior) {
  int i = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 1 && i < n - 1) a[i] = b[i - 1] + b[i + 1];
}
K(grid_stride) {
  for (int i = X; i < n; i += gridDim.x * blockDim.x) a[i] += b[i];
}
K(wide_grid_stride) {
  size_t step = (size_t)gridDim.x * blockDim.x, count = n > 0 ? n : 0;
  for (int y = Y; y < m; y += blockDim.y * gridDim.y)
    for (size_t x = (size_t)blockIdx.x * blockDim.x + threadIdx.x; x < count; x += step)
      a[y * 16 + x] += b[x];
}
K(row_per_block) {
  int row = blockIdx.y, j = X;
  if (row < n && j < m) a[row * m + j] = b[j] + row;
}
K(tiled) {
  __shared__ double tile[4][4];
  int row = blockIdx.y * 4 + threadIdx.y, column = blockIdx.x * 4 + threadIdx.x;
  double sum = 0;
  for (int t = 0; t < (m + 3) / 4; t++) {
    int k = t * 4 + threadIdx.x;
    tile[threadIdx.y][threadIdx.x] = row < n && k < m ? b[row * m + k] : 0;
    __syncthreads();
    for (int i = 0; i < 4; i++) sum += tile[threadIdx.y][i];
    __syncthreads();
  }
  if (row < n && column < n) a[row * n + column] = sum;
}
K(reversed) {
  extern __shared__ double staged[];
  staged[threadIdx.x] = b[X];
  __syncthreads();
  a[X] = staged[blockDim.x - 1 - threadIdx.x];
}

// These are not wholly affine.
K(not_tree) {
  __shared__ double partial[16];
  partial[threadIdx.x] = b[X];
  for (int s = blockDim.x / 2; s > 0; s >>= 1) {
    __syncthreads();
    if (threadIdx.x < s) partial[threadIdx.x] += partial[threadIdx.x + s];
  }
  if (threadIdx.x == 0) a[blockIdx.x] = partial[0];
}
K(not_atomic) {
  for (int i = X; i < n; i += gridDim.x * blockDim.x) atomicAdd(&a[(int)b[i]], 1.0);
}
K(not_grid_stride) {
  int first = X;
  for (int i = first; i < n; i += gridDim.x * blockDim.x) a[i] = first;
}
