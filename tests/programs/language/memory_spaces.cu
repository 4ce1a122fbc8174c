// __constant__, __device__ and __managed__ variables, and shared memory carved up by hand.
namespace kernels {

struct Filter {
  int taps;
  float weights[5];
};

__constant__ Filter filters[2] = {{3, {1, -2, 1}}, {5, {0.25f, 0.5f, 1, 0.5f, 0.25f}}};
__constant__ int set_by_the_host[4] = {1, 1, 1, 1};

__global__ void constants(const float *x, int chosen, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = set_by_the_host[i % 4] + set_by_the_host[2];
  for (int k = 0; k < filters[chosen].taps; k++) sum += filters[chosen].weights[k] * x[i + k];
  const Filter &own = filters[x[i] > 0];
  for (int k = 0; k < own.taps; k++) sum -= own.weights[k] * x[k];
  y[i] = sum;
}

__device__ int totals[750];
__device__ int primes[] = {2, 3, 5, 7, 11};
__device__ int *middle = &primes[2];
__device__ const char *names[] = {"warp", "block", "grid"};

__global__ void kept_between_launches(const int *a, int *out) {
  static int visits[750];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  totals[i] += a[i] * middle[a[i] % 5 - 2] + names[i % 3][a[i] % 4];
  out[i] = totals[i] + ++visits[i];
}

__managed__ int managed_scale = 2;
__managed__ long long managed_sum;

__global__ void managed(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[i] * managed_scale;
  if (i == 5) managed_sum += out[i];
}

extern __shared__ __align__(16) unsigned char dynamic_shared[];

__global__ void carved(const double *d, const int *a, double *result) {
  __shared__ int fixed[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, n = blockDim.x;
  double *reals = (double *)dynamic_shared;
  int *integers = (int *)(reals + n);
  short *halves = (short *)&integers[n];
  bool *flags = (bool *)(halves + n);
  reals[t] = d[i], integers[t] = a[i], halves[t] = -t, flags[t] = a[i] & 1, fixed[t] = 3 * i;
  __syncthreads();
  int other = n - 1 - t;
  result[i] = reals[other] + integers[(t + 1) % n] + (flags[other] ? halves[t / 2] : fixed[other]);
}

__device__ unsigned char byte_at(int index) {
  extern __shared__ __align__(16) unsigned char dynamic_shared[];
  return dynamic_shared[index];
}

// The same bytes under two types: the barrier is needed though the subscripts look private.
__global__ void reinterpreted(const int *a, int *out) {
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  ((unsigned *)dynamic_shared)[t] = a[i] * 2654435761u;
  __syncthreads();
  out[i] = byte_at(t);
}

__global__ void offset_known_at_run_time(const int *a, int offset, int *out) {
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  int *first = (int *)dynamic_shared, *second = first + offset;
  second[t] = 0;
  __syncthreads();
  first[t] = a[i];
  __syncthreads();
  out[i] = second[t];
}

struct Queue {
  int length;
  short items[3][100];
};

__device__ __noinline__ int total(const short *items, int n) {
  return n ? items[n - 1] + total(items, n - 1) : 0;
}

__global__ void shared_struct(const int *a, int *out) {
  __shared__ Queue queue;
  int t = threadIdx.x;
  if (t == 0) queue.length = 2 + blockIdx.x;
  for (int k = t; k < 300; k += blockDim.x) queue.items[k % 3][k / 3] = a[k + blockIdx.x];
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = total(queue.items[t % 3] + t % 90, queue.length);
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "memory_spaces.cu"
#include "check.h"

int main() {
  CHECK_SIZES(constants, m->x, 0, m->y);
  const int values[4] = {10, 20, 30, 40};
  require(cudaMemcpyToSymbol(kernels::set_by_the_host, values, sizeof values), "constants");
  memcpy(twin::kernels::set_by_the_host, values, sizeof values);
  CHECK_SIZES(constants, m->x, 1, m->y);

  CHECK_SIZES(kept_between_launches, m->a, m->out);
  int totals[750];
  require(cudaMemcpyFromSymbol(totals, kernels::totals, sizeof totals), "totals");
  if (memcmp(totals, twin::kernels::totals, sizeof totals)) failures++, puts("totals differ");

  CHECK(managed, 3, 80, m->a, m->out);
  kernels::managed_scale = twin::kernels::managed_scale = -9;
  CHECK(managed, 3, 80, m->a, m->out);
  if (kernels::managed_sum != twin::kernels::managed_sum) failures++, puts("managed_sum differs");

  CHECK_SHARED(carved, 3, 80, 80 * 15, m->d, m->a, m->d + 1000);
  CHECK_SHARED(carved, 3, at_run_time(37), 37 * 15, m->d, m->a, m->d + 1000);
  CHECK_SHARED(reinterpreted, 3, 80, 80 * 4, m->a, m->out);
  for (int offset = 0; offset < 100; offset += 19)
    CHECK_SHARED(offset_known_at_run_time, 3, 80, (80 + offset) * 4, m->a, offset, m->out);
  CHECK_SIZES(shared_struct, m->a, m->out);
  return finish();
}
#endif
