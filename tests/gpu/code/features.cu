// A small kernel for each thing that a vendor spells in its own way.
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

struct Arguments {
  float *data;
  int picks[4];
};
__constant__ float weights[16];
__device__ unsigned counter = 3;
__managed__ int flag;

KERNEL saxpy(int n, float a, const float *__restrict__ x, float *__restrict__ y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL unfused(float *x) { x[0] = __fadd_rn(__fmul_rn(x[1], x[2]), x[3]); }

KERNEL __launch_bounds__(256, 2) spaces(Arguments given, int n) {
  __shared__ float tile[256];
  extern __shared__ float more[];
  int t = threadIdx.x;
  tile[t] = given.data[t] * weights[given.picks[t & 3]];
  more[t] = t;
  __syncthreads();
  float sum = 0, *from = n > 7 ? tile : more;
  for (float *p = from; p != from + n; p++) {
    if (*p < 0) break;
    sum += *p;
  }
  given.data[t] = sum;
}

KERNEL vectors(float4 *v) { v[threadIdx.x] = v[threadIdx.x + 1024]; }

KERNEL rereads(int *__restrict__ p, int *__restrict__ out) {
  int before = p[0];
  if (threadIdx.x == 1) p[1] = 0;
  __syncthreads();
  out[threadIdx.x] = p[0] - before;
}

KERNEL guarded_barrier(float *p, int n) {
  if (threadIdx.x >= n) return;
  p[threadIdx.x] = 1;
  __syncthreads();
  p[threadIdx.x + n] = p[0];
}

KERNEL returns_in_loop(float *p, int n) {
#pragma unroll 1
  for (int k = 0; k < n; k++) {
    if (p[threadIdx.x] < k) return;
    __syncthreads();
    p[threadIdx.x] = p[k];
  }
}

// A copy of the ballot on each side would split the warp's vote.
KERNEL votes_between_branches(int *p) {
  int x = p[threadIdx.x];
  if (x > 0) p[64] = 1;
  unsigned votes = __ballot_sync(~0u, x & 1);
  if (x > 0) p[65] = 2;
  p[threadIdx.x] = votes;
}

KERNEL device_atomics(int *p) { atomicMax(p, 1), atomicInc(&counter, 5); }
KERNEL system_atomics(int *p) { atomicMin_system(p, 1), atomicSub_system(&flag, 2); }
KERNEL block_fence(int *p) { p[0] = 1, __threadfence_block(), p[1] = p[2]; }
KERNEL device_fence(int *p) { p[0] = 1, __threadfence(), p[1] = p[2]; }
KERNEL system_fence(int *p) { p[0] = 1, __threadfence_system(), p[1] = p[2]; }

KERNEL unrolled(float *p, int n) {
#pragma unroll 3
  for (int k = 0; k < 30; k++) p[k * n] = k;
}

KERNEL converts(float *x, int *n) { n[0] = (int)x[0], x[1] = x[1] / sqrtf(x[2]); }
KERNEL fast(float *x) { x[0] = __expf(x[0]); }

KERNEL reports(int *p) {
  assert(p[0]);
  printf("%d\n", p[1]);
}
