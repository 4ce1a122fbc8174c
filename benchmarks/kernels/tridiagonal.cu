// Thomas's algorithm on many interleaved systems, one a thread.
#define SIZE 64

__global__ void tridiagonal(int count, const float *lower, const float *diagonal,
                            const float *upper, const float *right, float *x) {
  int system = blockIdx.x * blockDim.x + threadIdx.x;
  if (system >= count) return;
  float c[SIZE], d[SIZE];
  c[0] = upper[system] / diagonal[system];
  d[0] = right[system] / diagonal[system];
  for (int k = 1; k < SIZE; k++) {
    int at = k * count + system;
    float scale = 1.0f / (diagonal[at] - lower[at] * c[k - 1]);
    c[k] = upper[at] * scale;
    d[k] = (right[at] - lower[at] * d[k - 1]) * scale;
  }
  float value = 0.0f;
  for (int k = SIZE - 1; k >= 0; k--) x[k * count + system] = value = d[k] - c[k] * value;
}
