// y += transpose(A) x: each thread walks a column and accumulates in memory.
__global__ void matvec_columns(int rows, int cols, const float *A, const float *x, float *y) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < cols) {
    for (int i = 0; i < rows; i++) y[j] += A[i * cols + j] * x[i];
  }
}
