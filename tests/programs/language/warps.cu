// Warp operations under divergence, in loops, in partial warps and in blocks of several dimensions.
namespace kernels {

constexpr unsigned ALL = 0xffffffffu;

// The lanes that exist in this thread's warp.
__device__ unsigned existing() {
  unsigned left = blockDim.x - threadIdx.x / 32 * 32;
  return left >= 32 ? ALL : (1u << left) - 1;
}

__global__ void two_level_sum(const float *x, int n, float *y) {
  __shared__ float partial[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % warpSize,
      warp = threadIdx.x / warpSize;
  float v = i < n ? x[i] : 0;
  for (int by = 16; by > 0; by /= 2) v += __shfl_down_sync(ALL, v, by);
  if (lane == 0) partial[warp] = v;
  __syncthreads();
  if (warp == 0) {
    v = lane < blockDim.x / 32 ? partial[lane] : 0;
    for (int bit = 1; bit < 32; bit *= 2) v += __shfl_xor_sync(ALL, v, bit);
    if (lane == 0) y[blockIdx.x] = v;
  }
}

__global__ void scan_in_partial_warps(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  for (int by = 1; by < 32; by *= 2) {
    int earlier = __shfl_up_sync(existing(), v, by);
    if (threadIdx.x % 32 >= by) v += earlier;
  }
  out[i] = v + __popc(__ballot_sync(existing(), v & 1));
}

__global__ void both_sides_of_a_branch(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  unsigned odd = __ballot_sync(existing(), v & 1), even = existing() & ~odd;
  if (v & 1)
    v += __shfl_sync(odd, v, __ffs(odd) - 1) + __all_sync(odd, v > 50);
  else
    v -= __popc(__ballot_sync(even, v > 500)) + __any_sync(even, v > 950);
  out[i] = v;
}

__global__ void lanes_leave_a_loop(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, left = a[i] % 6, sum = 0;
  unsigned running = __ballot_sync(existing(), left > 0);
  while (left > 0) {
    sum += __shfl_sync(running, a[i + left], __ffs(running) - 1) + __popc(running);
    running = __ballot_sync(running, --left > 0);
  }
  out[i] = sum;
}

__global__ void after_early_returns(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  bool stays = a[i] % 3 || i == 0;
  unsigned staying = __ballot_sync(existing(), stays);
  if (!stays) return;
  unsigned alike = __match_any_sync(staying, unsigned(a[i] % 5));
  out[i] = alike ^ __shfl_sync(alike, i, __ffs(alike) - 1);
}

// The trip count is the same within a warp, and differs between warps.
__global__ void a_warp_a_row(const int *a, const double *d, double *result) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / 32, lane = i % 32;
  double sum = 0;
  for (int k = lane; k < a[row] % 100; k += 32) sum += d[row * 100 + k];
  for (int round = 0; round <= row % 3; round++) sum += __shfl_xor_sync(ALL, sum, 1 << round);
  while (__any_sync(ALL, sum > 2)) sum -= 1;
  result[i] = sum + __shfl_sync(ALL, sum, row % 32);
}

__global__ void groups_of_eight(const unsigned long long *wide, const int *a,
                                unsigned long long *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned group = 0xffu << (threadIdx.x % 32 / 8 * 8);
  unsigned long long v = wide[i];
  for (int k = 0; k < a[i / 8] % 4; k++) {
    v += __shfl_down_sync(group, v, 3, 8);
    v ^= __shfl_sync(group, v, a[i + k], 8) >> 7;
  }
  out[i] = v - __shfl_up_sync(ALL, v, 2, 16);
}

__global__ void exchange_through_shared_memory(const int *a, int *out) {
  __shared__ int tile[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  if (t / 32 % 2 == blockIdx.x % 2) {
    for (int bit = 16; bit > 0; bit /= 4) {
      tile[t] = v;
      __syncwarp();
      v += tile[t ^ bit];
      __syncwarp();
    }
  }
  out[i] = v;
}

__global__ void warps_span_rows(const int *a, int *out) {
  int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int i = blockIdx.x * 96 + t;
  // Values that are uniform in a row or a block need not be so after a warp operation.
  int row = __shfl_xor_sync(ALL, int(threadIdx.y), 21), first = __shfl_sync(ALL, t, 0);
  out[i] = __ballot_sync(ALL, threadIdx.x == 1) + row + a[first] + __shfl_down_sync(ALL, a[i], 5);
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "warps.cu"
#include "check.h"

int main() {
  CHECK(two_level_sum, 3, 256, m->x, 700, m->y);
  CHECK(two_level_sum, 3, at_run_time(96), m->x, 203, m->y);
  CHECK_SIZES(scan_in_partial_warps, m->a, m->out);
  CHECK_SIZES(both_sides_of_a_branch, m->a, m->out);
  CHECK_SIZES(lanes_leave_a_loop, m->a, m->out);
  CHECK_SIZES(after_early_returns, m->a, m->out);
  CHECK(a_warp_a_row, 3, 128, m->a, m->d, m->d + 4000);
  CHECK(a_warp_a_row, 3, at_run_time(96), m->a, m->d, m->d + 4000);
  CHECK(groups_of_eight, 3, 64, m->wide, m->a, m->wide + 1000);
  CHECK(exchange_through_shared_memory, 3, 128, m->a, m->out);
  CHECK(warps_span_rows, 2, dim3(8, 4, 3), m->a, m->out);
  CHECK(warps_span_rows, 2, dim3(at_run_time(3), 16, 2), m->a, m->out);
  CHECK(warps_span_rows, 2, dim3(at_run_time(48), 2), m->a, m->out);
  return finish();
}
#endif
