// Adds a feature map to one of twice its resolution, in a grid-stride loop.
__global__ void upsample_add(int n, int side, const float *coarse, const float *fine, float *out) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    int x = i % side, y = i / side % side, channel = i / (side * side);
    out[i] = fine[i] + coarse[(channel * (side / 2) + y / 2) * (side / 2) + x / 2];
  }
}
