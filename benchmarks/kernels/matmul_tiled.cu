// C = A B through tiles in shared memory.
#define TILE 16

__global__ void matmul_tiled(int n, const float *A, const float *B, float *C) {
  __shared__ float a[TILE][TILE];
  __shared__ float b[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int col = blockIdx.x * TILE + tx;
  int row = blockIdx.y * TILE + ty;
  float sum = 0.0f;
  for (int base = 0; base < n; base += TILE) {
    a[ty][tx] = row < n && base + tx < n ? A[row * n + base + tx] : 0.0f;
    b[ty][tx] = base + ty < n && col < n ? B[(base + ty) * n + col] : 0.0f;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  if (row < n && col < n) C[row * n + col] = sum;
}
