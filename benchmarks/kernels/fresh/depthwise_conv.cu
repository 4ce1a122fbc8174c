// A dilated convolution of each channel by its own filter, with zero padding and a clipped ReLU.
__global__ void depthwise_conv(int n, int side, int size, int dilation, const float *weights,
                               const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int x = i % side, y = i / side % side, channel = i / side / side;
  float sum = 0.0f;
  for (int ky = 0; ky < size; ky++)
    for (int kx = 0; kx < size; kx++) {
      int row = y + (ky - size / 2) * dilation, col = x + (kx - size / 2) * dilation;
      if (row >= 0 && row < side && col >= 0 && col < side)
        sum += weights[(channel * size + ky) * size + kx] * in[(channel * side + row) * side + col];
    }
  out[i] = fminf(fmaxf(sum, 0.0f), 6.0f);
}
