// A 5 x 5 filter, with coordinates clamped at the edges.
#define RADIUS 2

__global__ void convolve_2d(int width, int height, const float *weights, const float *in,
                            float *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0.0f;
  for (int dy = -RADIUS; dy <= RADIUS; dy++) {
    for (int dx = -RADIUS; dx <= RADIUS; dx++) {
      int row = min(max(y + dy, 0), height - 1);
      int col = min(max(x + dx, 0), width - 1);
      sum += weights[(dy + RADIUS) * (2 * RADIUS + 1) + dx + RADIUS] * in[row * width + col];
    }
  }
  out[y * width + x] = sum;
}
