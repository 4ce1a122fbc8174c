// Arrays private to a thread: any index, escaping addresses, and lifetimes that span barriers.
namespace kernels {

__global__ void uniform_indices(const float *x, int n, int chosen, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float window[12];
  for (int k = 0; k < n; k++) window[k] = x[i + k];
  for (int k = 1; k < n; k++) window[k] += window[k - 1];
  if (x[i] > 0) window[chosen] = 100;
  y[i] = window[chosen] + window[n - 1];
}

// Every stored value is uniform, but the place is not.
__global__ void per_thread_indices(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, counts[7] = {};
  char seen[5] = {};
  for (int k = 0; k < 20; k++) counts[a[i + k] % 7]++;
  seen[threadIdx.x % 5] = 1;
  out[i] = counts[a[i] % 7] + 32 * counts[2] + 1024 * seen[3];
}

__global__ void insertion_sort(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = a[i] % 9 + 1;
  short keys[9];
  for (int k = 0; k < n; k++) {
    int at = k, key = a[i + k];
    for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
    keys[at] = key;
  }
  for (int k = 0; k < n; k++) out[i * 9 + k] = keys[k];
}

__global__ void explicit_stack(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, stack[16], *top = stack, sum = 0;
  *top++ = 1;
  while (top != stack) {
    int node = *--top;
    sum += node;
    if (node < 32 && a[i + node] > 250) *top++ = 2 * node, *top++ = 2 * node + 1;
  }
  out[i] = sum;
}

__global__ void initialisers(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  const int steps[4][2] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  for (int r = 0; r < 3; r++) {
    int primes[6] = {2, 3, 5, 7}, mixed[3] = {i, r};
    primes[a[i + r] % 6] += 10;
    sum += primes[a[i] % 6] + primes[5] + steps[a[i + r] % 4][r & 1] + mixed[a[i] % 3];
  }
  out[i] = sum * 256 + "divergence"[a[i] % 10];
}

__global__ void small_matrices(const double *d, int n, double *result) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double p[3][3], q[3][3] = {};
  for (int k = 0; k < 9; k++) p[k / 3][k % 3] = d[i + k];
  for (int r = 0; r < n; r++)
    for (int c = 0; c < n; c++)
      for (int k = 0; k < n; k++) q[r][c] += p[r][k] * p[k][c];
  result[i] = q[i % 3][threadIdx.x % 2] + q[1][1];
}

__device__ __noinline__ int *largest(int *first, int *end) {
  if (end - first == 1) return first;
  int *rest = largest(first + 1, end);
  return *first >= *rest ? first : rest;
}

__global__ void escapes_to_a_call(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, values[6];
  for (int k = 0; k < 6; k++) values[k] = a[i + k];
  if (a[i] % 4) *largest(values, values + 6) = -1;
  int *second = largest(values + i % 2, values + 6);
  out[i] = *second * 8 + int(second - values);
}

__global__ void address_parked_in_shared_memory(const int *a, int *out) {
  __shared__ int *parked[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, values[4] = {i, 1, 2, 3};
  parked[t] = values + a[i] % 4;
  __syncthreads();
  *parked[t] += 1000;
  __syncthreads();
  out[i] = values[0] + 2 * values[1] + 3 * values[2] + 4 * values[3];
}

__global__ void across_barriers(const int *a, int rounds, int *out) {
  __shared__ int ring[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, history[8] = {},
      *cursor = history + t % 3;
  for (int r = 0; r < rounds; r++) {
    ring[t] = a[i + r] + history[(r + t) % 8];
    __syncthreads();
    history[r] += ring[(t + r) % blockDim.x];
    *cursor++ += 1;
    __syncthreads();
  }
  for (int k = 0; k < 8; k++) out[i * 8 + k] = history[k];
}

__global__ void bytes_of_words(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned words[4], copy[4] = {};
  for (int k = 0; k < 4; k++) words[k] = a[i + k] * 2654435761u;
  unsigned char *bytes = (unsigned char *)words;
  bytes[a[i] % 16] = 0x5a;
  memcpy(copy, bytes + i % 3, a[i] % 13);
  memset(bytes + 2, i, a[i + 1] % 5);
  out[i] = words[0] ^ words[1] ^ words[i % 4] ^ (copy[0] + copy[1] + copy[2]);
}

__global__ void chosen_between_locals(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, even[3] = {1, 2, 3}, odd[5] = {4, 5, 6, 7, 8},
      scalar = 9;
  int *from = even, *to = odd;
  for (int r = 0; r < a[i] % 4; r++) {
    for (int k = 0; k < 3; k++) to[k] += from[2 - k];
    int *held = from;
    from = to, to = held;
  }
  (a[i] & 8 ? scalar : from[1]) += 50;
  out[i] = from[0] + 10 * from[1] + 100 * to[2] + 1000 * scalar;
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "local_arrays.cu"
#include "check.h"

int main() {
  CHECK_SIZES(uniform_indices, m->x, 11, 4, m->y);
  CHECK_SIZES(per_thread_indices, m->a, m->out);
  CHECK_SIZES(insertion_sort, m->a, m->out);
  CHECK_SIZES(explicit_stack, m->a, m->out);
  CHECK_SIZES(initialisers, m->a, m->out);
  CHECK_SIZES(small_matrices, m->d, 3, m->d + 1000);
  CHECK_SIZES(escapes_to_a_call, m->a, m->out);
  CHECK_SIZES(address_parked_in_shared_memory, m->a, m->out);
  CHECK_SIZES(across_barriers, m->a, 5, m->out);
  CHECK_SIZES(bytes_of_words, m->a, m->out);
  CHECK_SIZES(chosen_between_locals, m->a, m->out);
  return finish();
}
#endif
