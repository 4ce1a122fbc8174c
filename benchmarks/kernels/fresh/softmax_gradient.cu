// The gradient of a softmax: a warp a row, with a sum by shuffles.
__global__ void softmax_gradient(int cols, const float *y, const float *dy, float *dx) {
  int lane = threadIdx.x % 32;
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  float dot = 0.0f;
  for (int i = lane; i < cols; i += 32) dot += y[row * cols + i] * dy[row * cols + i];
  for (int d = 16; d > 0; d /= 2) dot += __shfl_xor_sync(0xffffffff, dot, d);
  for (int i = lane; i < cols; i += 32)
    dx[row * cols + i] = y[row * cols + i] * (dy[row * cols + i] - dot);
}
