// y = A x: each thread walks a row.
__global__ void matvec_rows(int rows, int cols, const float *A, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows) {
    float sum = 0.0f;
    for (int j = 0; j < cols; j++) sum += A[i * cols + j] * x[j];
    y[i] = sum;
  }
}
