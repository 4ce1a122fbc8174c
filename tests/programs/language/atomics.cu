// Atomics whose results are used, and lanes that collide on one address. Every kernel leaves
// memory in a state that does not depend on the order of its threads.
namespace kernels {

// Whoever gets a ticket, each is issued once.
__global__ void tickets(const int *a, int *counters, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[atomicAdd(&counters[0], 1)] = 1;
  if (a[i] % 3 == 0) atomicAdd(&out[1000 + atomicAdd(&counters[1], 2)], 1);
  int count = a[i] % 4, first = atomicAdd(&counters[2], count);
  for (int k = 0; k < count; k++) atomicAdd(&out[3000 + first + k], 1);
  atomicAdd(&out[7000 + atomicSub(&counters[3], 1)], 1);
}

__global__ void colliding_lanes(const int *a, const float *x, int *counts, float *y, double *d) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, bin = a[i] % 5;
  atomicAdd(&counts[bin], a[i]);
  atomicMax(&counts[10 + bin], a[i]);
  atomicMin(&counts[20], 500 - a[i]);
  atomicXor(&counts[21], a[i]);
  atomicXor(&counts[22], 1 << blockIdx.x % 8);
  if (a[i] > 900) atomicOr(&counts[23], 1 << i % 31);
  atomicAdd(&y[bin], x[i]);
  atomicAdd(&y[10], 0.25f);
  atomicAdd(&d[i / 3], double(x[i]));
}

__global__ void shared_counters(const int *a, int *out) {
  __shared__ int bins[4], winners, slot;
  __shared__ unsigned wrapping;
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  if (t == 0) bins[0] = bins[1] = bins[2] = bins[3] = winners = slot = wrapping = 0;
  __syncthreads();
  int bin = a[i] % 4, rank = atomicAdd(&bins[bin], 1);
  if (atomicExch(&slot, 1) == 0) atomicAdd(&winners, 1);
  atomicInc(&wrapping, 6u);
  __syncthreads();
  for (int earlier = 0; earlier < bin; earlier++) rank += bins[earlier];
  out[blockIdx.x * blockDim.x + rank] = bin + 10 * winners + 100 * wrapping;
}

// Keys that collide end up in varying slots, so the table is private and only its counts are kept.
__global__ void hash_table(const int *a, int *out) {
  __shared__ int keys[128], counts[128], distinct;
  int i = blockIdx.x * blockDim.x + threadIdx.x, key = a[i] % 97 + 1, slot = key * 8 % 128;
  for (int k = threadIdx.x; k < 128; k += blockDim.x) keys[k] = counts[k] = 0;
  if (threadIdx.x == 0) distinct = 0;
  __syncthreads();
  while (true) {
    int found = atomicCAS(&keys[slot], 0, key);
    if (found == 0) atomicAdd(&distinct, 1);
    if (found == 0 || found == key) break;
    slot = (slot + 1) % 128;
  }
  atomicAdd(&counts[slot], 1);
  __syncthreads();
  out[i] = counts[slot] * 1000 + distinct;
}

__global__ void product_by_compare_and_swap(const int *a, unsigned long long *products) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long *place = products + a[i] % 2, assumed, seen = 0;
  do {
    assumed = seen;
    seen = atomicCAS(place, assumed, assumed * (2 * a[i] + 3));
  } while (seen != assumed);
}

__global__ void work_queue(const int *a, int n, int *next, int *out) {
  for (int job; (job = atomicAdd(next, 1)) < n;) {
    for (int k = 0; k < a[job] % 4; k++) out[job] += a[job + k];
  }
}

__global__ void blocks_take_jobs(const int *a, int n, int *next, int *out) {
  __shared__ int job;
  while (true) {
    if (threadIdx.x == 0) job = atomicAdd(next, 1);
    __syncthreads();
    int own = job;
    if (own >= n) return;
    out[own * 256 + threadIdx.x] += a[own] + threadIdx.x;
    __syncthreads();
  }
}

__device__ unsigned finished;

__global__ void last_block_adds_up(const int *a, volatile int *partial, int *out) {
  __shared__ int sum;
  __shared__ bool is_last;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, a[blockIdx.x * blockDim.x + threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    sum = 0;
  }
  __syncthreads();
  if (is_last) {
    for (int b = threadIdx.x; b < gridDim.x; b += blockDim.x) atomicAdd(&sum, partial[b]);
    __syncthreads();
    if (threadIdx.x == 0) *out = sum;
  }
}

__global__ void one_atomic_a_warp(const int *a, int *counter, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  unsigned wanting = __ballot_sync(~0u, a[i] > 400);
  if (a[i] > 400) {
    int leader = __ffs(wanting) - 1, first = 0;
    if (lane == leader) first = atomicAdd(counter, __popc(wanting));
    first = __shfl_sync(wanting, first, leader);
    out[first + __popc(wanting & ((1u << lane) - 1))] += 1;
  }
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "atomics.cu"
#include "check.h"

int main() {
  CHECK_SIZES(tickets, m->a, m->zeros, m->out);
  CHECK_SIZES(colliding_lanes, m->a, m->x, m->zeros, m->y, m->d);
  CHECK(colliding_lanes, 60, 80, m->a, m->x, m->zeros, m->y, m->d);
  CHECK_SIZES(shared_counters, m->a, m->out);
  CHECK_SIZES(hash_table, m->a, m->out);
  CHECK_SIZES(product_by_compare_and_swap, m->a, m->wide);
  CHECK_SIZES(work_queue, m->a, 1500, m->zeros, m->out);
  CHECK_SIZES(blocks_take_jobs, m->a, 11, m->zeros, m->out);
  CHECK_SIZES(last_block_adds_up, m->a, m->zeros, m->out);
  CHECK(last_block_adds_up, 100, 80, m->a, m->zeros, m->out);
  CHECK(one_atomic_a_warp, 20, 96, m->a, m->zeros, m->out);
  return finish();
}
#endif
