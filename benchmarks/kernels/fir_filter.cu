// A filter of 33 taps over a signal, both staged in shared memory.
#define BLOCK 256
#define TAPS 33

__global__ void fir_filter(const float *taps, const float *in, float *out) {
  __shared__ float window[BLOCK + TAPS - 1];
  __shared__ float weights[TAPS];
  int t = threadIdx.x;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  window[t] = in[i];
  if (t < TAPS - 1) window[BLOCK + t] = in[i + BLOCK];
  if (t < TAPS) weights[t] = taps[t];
  __syncthreads();
  float sum = 0.0f;
  for (int k = 0; k < TAPS; k++) sum += weights[k] * window[t + k];
  out[i] = sum;
}
