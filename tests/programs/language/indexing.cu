// Addresses that are not simply consecutive across threads, or only seem to be.
namespace kernels {

__global__ void strided(const int *a, int stride, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[2 * i] = a[3 * i] + a[3 * i + 2] + a[4000 + i * stride];
  out[2000 + 5 * i] = a[i / 2] - a[i >> 3] + a[2 * i + 1];
}

__global__ void reversed(const float *x, int n, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[n - 1 - i] = x[i] + 4 * x[2 * (n - i)] - x[1000 + ~i];
}

__global__ void clamped(const int *a, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int sum = 0;
  for (int k = -3; k <= 3; k++) sum = sum * 2 + a[min(max(i + k, 0), n - 1)];
  int mirrored = i - 5 < 0 ? 5 - i : i - 5;
  out[i] = sum + a[mirrored];
}

__global__ void modular(const int *a, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[(i + 5) % n] + 2 * a[(i + 3) & 31] + 3 * a[i ^ 1] + 5 * a[i ^ 24] + 7 * a[i | 4] +
           11 * a[100 + (i - 20) % 7] + 13 * a[100 + (i - 20) / 16];
}

__global__ void rows_from_a_flat_index(const int *a, int width, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / width, col = i % width;
  out[row * (width + 3) + col] = a[col * 8 + row] + a[i / 32 * 40 + i % 32];
}

__global__ void indirect(const int *order, const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (a[i] % 4 || i == 0) out[order[i]] = a[order[order[i]]] + a[order[blockIdx.x] / 2 + i];
}

// In the idle first threads the unsigned index is about 2^32, far from its neighbours'.
__global__ void wraps_in_idle_threads(const int *a, unsigned back, int *out) {
  __shared__ int tile[256];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[t] = a[i];
  __syncthreads();
  int v = t > 0 ? tile[t - 1] : -1;
  if (i >= back) v += a[i - back];
  if (a[i] % 2 && t >= 3) v += a[t - 3];
  out[i] = v;
  if (i != 0) out[1000 + (i - 1)] = v;
}

__global__ void wraps_in_running_threads(const int *a, unsigned minus_nine, int *out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned char byte = i + 200;
  short half = i + 32760;
  out[i] = a[i + 20 + minus_nine] + 2 * a[byte] + 3 * (a + 128)[(signed char)i] +
           5 * (a + 100)[int(i + minus_nine)] + a[half / 256 + 128];
}

__global__ void wide_indices(const double *d, size_t n, long long far, double *result) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  long long shifted = far + (long long)i;
  if (i < n) result[i] = d[shifted - (1ll << 32) + 9] + d[shifted >> 30] + d[shifted % 1000];
}

__global__ void idle_threads_point_nowhere(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  bool valid = a[i] % 3 != 0;
  long long index = valid ? i : 1ll << 40;
  const int *pointer = valid ? a + 2 * i : nullptr;
  int v = 0;
  if (a[i] % 3) v = a[index];
  if (pointer) v += *pointer;
  out[i] = v;
}

__global__ void pitched_rows(const float *x, size_t pitch, float *y) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  for (int row = 0; row < 4; row++) {
    const float *from = (const float *)((const char *)x + row * pitch);
    float *to = (float *)((unsigned long long)y + row * pitch);
    to[col] = from[col + 1] + ((unsigned long long)(from + col) % 16 == 0);
  }
}

__global__ void chosen_arrays(int *a, int *b, int *out) {
  __shared__ int tile[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, own = i;
  tile[t] = 3 * i;
  int *choices[] = {a + i, b + i, tile + t, &own};
  int *chosen = choices[a[i] % 4];
  *chosen += 10000;
  *(t & 1 ? a + i : b + i) -= 1;
  out[i] = tile[t] + 2 * own;
}

// The gaps between the stores belong to other blocks, so they must not be rewritten.
__global__ void interleaved_blocks(const int *a, unsigned char *bytes, int *out) {
  int at = threadIdx.x * gridDim.x + blockIdx.x;
  bytes[at] = a[at];
  if (a[at] > 100) out[at] = at;
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "indexing.cu"
#include "check.h"

int main() {
  for (int stride = -2; stride < 3; stride++) CHECK_SIZES(strided, m->a, stride, m->out);
  CHECK_SIZES(reversed, m->x, 203, m->y);
  CHECK_SIZES(clamped, m->a, 203, m->out);
  CHECK_SIZES(clamped, m->a, 2, m->out);
  CHECK_SIZES(modular, m->a, 3, m->out);
  CHECK_SIZES(modular, m->a, 101, m->out);
  for (int width = 1; width < 50; width += 15)
    CHECK_SIZES(rows_from_a_flat_index, m->a, width, m->out);
  CHECK_SIZES(indirect, m->order, m->a, m->out);
  CHECK_SIZES(wraps_in_idle_threads, m->a, 5, m->out);
  CHECK_SIZES(wraps_in_running_threads, m->a, -9u, m->out);
  CHECK_SIZES(wide_indices, m->d, 203, (1ll << 32) - 5, m->d + 4000);
  CHECK_SIZES(idle_threads_point_nowhere, m->a, m->out);
  CHECK_SIZES(pitched_rows, m->x, 3004, m->y);
  CHECK_SIZES(chosen_arrays, m->a, m->b, m->out);
  CHECK_SIZES(interleaved_blocks, m->a, m->bytes, m->out);
  return finish();
}
#endif
