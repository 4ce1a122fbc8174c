// Transposition with contiguous reads and strided writes.
__global__ void transpose_naive(int rows, int cols, const float *in, float *out) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && col < cols) out[col * rows + row] = in[row * cols + col];
}
