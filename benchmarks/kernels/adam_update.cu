// One step of the AdamW optimiser.
__global__ void adam_update(int n, float rate, const float *gradient, float *weight, float *mean,
                            float *square) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float g = gradient[i];
  float m = 0.9f * mean[i] + 0.1f * g;
  float v = 0.99f * square[i] + 0.01f * g * g;
  mean[i] = m;
  square[i] = v;
  weight[i] -= rate * (m / (sqrtf(v) + 1e-8f) + 0.01f * weight[i]);
}
