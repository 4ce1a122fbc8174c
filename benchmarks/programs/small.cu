// A typical small program, to time a build: smooth a noisy signal and report its energy.
// Usage: small [LENGTH]
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#ifndef SEED
#define SEED 1u
#endif

#define CHECK(call)                                                                 \
  do {                                                                              \
    cudaError_t status = (call);                                                    \
    if (status != cudaSuccess) {                                                    \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
      exit(1);                                                                      \
    }                                                                               \
  } while (0)

constexpr int BLOCK = 256;
constexpr int RADIUS = 3;

__host__ __device__ float signal_at(int i) {
  unsigned noise = (i + SEED) * 2654435761u;
  return expf(-1e-5f * i) + (noise >> 16) / 65536.0f;
}

__global__ void generate(int n, float *signal) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) signal[i] = signal_at(i);
}

__global__ void smooth(int n, const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0.0f;
  for (int k = i - RADIUS; k <= i + RADIUS; k++) {
    if (k >= 0 && k < n) sum += in[k];
  }
  out[i] = sum / (2 * RADIUS + 1);
}

__global__ void energy(int n, const float *signal, float *sums) {
  __shared__ float partial[BLOCK];
  int t = threadIdx.x;
  int i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? signal[i] * signal[i] : 0.0f;
  __syncthreads();
  for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

static double energy_on_host(int n) {
  double total = 0.0;
  for (int i = 0; i < n; i++) {
    double sum = 0.0;
    for (int k = i - RADIUS; k <= i + RADIUS; k++) {
      if (k >= 0 && k < n) sum += signal_at(k);
    }
    double mean = sum / (2 * RADIUS + 1);
    total += mean * mean;
  }
  return total;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 100000;
  if (n <= 0) return 0;
  int blocks = (n + BLOCK - 1) / BLOCK;

  float *noisy, *smoothed, *sums;
  CHECK(cudaMalloc(&noisy, n * sizeof(float)));
  CHECK(cudaMalloc(&smoothed, n * sizeof(float)));
  CHECK(cudaMalloc(&sums, blocks * sizeof(float)));

  generate<<<blocks, BLOCK>>>(n, noisy);
  smooth<<<blocks, BLOCK>>>(n, noisy, smoothed);
  energy<<<blocks, BLOCK>>>(n, smoothed, sums);
  CHECK(cudaGetLastError());

  std::vector<float> partial(blocks);
  CHECK(cudaMemcpy(partial.data(), sums, blocks * sizeof(float), cudaMemcpyDeviceToHost));
  double total = 0.0;
  for (float sum : partial) total += sum;

  CHECK(cudaFree(noisy));
  CHECK(cudaFree(smoothed));
  CHECK(cudaFree(sums));

  double expected = energy_on_host(n);
  printf("energy %.3f, expected %.3f\n", total, expected);
  if (fabs(total - expected) > 1e-4 * expected) {
    fprintf(stderr, "the results differ\n");
    return 1;
  }
}
