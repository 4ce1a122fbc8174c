// Loops that threads leave at different times, and the values that are live after them.
namespace kernels {

// The counter is the same in all running threads, but not once they have left.
__global__ void counter_after_break(const int *a, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, k, triangle = 0;
  const int *cursor = a;
  for (k = 0; k < n; k++, cursor += 2) {
    triangle += k;
    if (a[i + k] < 150) break;
  }
  out[i] = triangle * 1000 + *cursor + a[k];
}

// `linear` is the thread index plus a constant only inside the loop.
__global__ void linear_index_after_break(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, linear = i;
  while (a[linear] > 200 && linear < i + 100) linear += 5;
  out[i] = a[linear + 1];
}

__global__ void constants_meet_at_a_join(const int *a, int p, int q, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, trips, base;
  if (a[i] & 1) {
    out[1000 + i] = 1;
    trips = p, base = 10;
  } else {
    out[2000 + i] = 2;
    trips = q, base = 20;
  }
  int sum = 0;
  for (int k = 0; k < trips; k++) sum += a[base + k];
  out[i] = sum;
}

__global__ void break_continue_return(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0, last = -1;
  for (int p = 0; p < a[i] % 7; p++) {
    if (a[i + p] % 5 == 0) continue;
    int q = p;
    do {
      int v = a[i + p * 8 + q];
      if (v % 4 == 0) continue;
      if (v % 29 == 1) {
        out[i] = -sum;
        return;
      }
      if (v % 7 == 2) break;
      sum += v;
      last = q;
    } while (++q < 6);
    if (q == 3) break;
    sum += q;
  }
  out[i] = sum * 8 + last;
}

__global__ void uniform_loop_under_a_mask(const int *a, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0, skipped = 0;
  if (a[i] % 3) {
    for (int k = 0; k < n; k++) {
      if (a[k] > 900) break;
      if (a[i + k] & 1) {
        skipped++;
        continue;
      }
      if (a[k] < 100) break;
      count += 2;
    }
  }
  out[i] = count * 100 + skipped;
}

// With no thread inside, the loop would never end and the load would fault.
__global__ void branch_that_nobody_takes(const int *a, int step, const int *null, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  if (v > 5000) {
    for (int k = 0; k != 7; k += step) v ^= null[k];
    out[4000] = *null / step;
  }
  out[i] = v;
}

__global__ void rotating_values(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, p = 1, q = 2, r = i, previous = -1;
  bool flip = false;
  for (int k = a[i] % 10; k > 0; k--) {
    previous = p;
    int held = p;
    p = q, q = r, r = held;
    flip = !flip;
  }
  out[i] = (p + 3 * q + 9 * r + 27 * previous) * (flip ? -1 : 1);
}

__global__ void collatz_and_gcd(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
  for (unsigned v = a[i] + 1; v != 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2;
  int p = a[i], q = a[i + 1] % 50;
  while (q) {
    int rest = p % q;
    p = q, q = rest;
  }
  out[i] = steps * 1000 + p;
}

__device__ int find(const int *row, int n, int limit) {
  for (int p = 0; p < n; p++)
    for (int q = p; q < n; q++)
      if (row[p] + row[q] < limit) return p * n + q;
  return -1;
}

__global__ void returns_from_a_helper(const int *a, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int k = 0; k < 3 && find(a + i + k, n, 100) < 0; k++) sum += find(a + i, n, 300 * k) + 2;
  out[i] = sum;
}

__global__ void short_circuits(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i, effects = 0;
  while ((a[at++] > 300 && ++effects < 6) || (a[at++] > 700 && (effects += 2) < 9)) effects ^= 1;
  out[i] = (at - i) * 100 + effects;
}

__global__ void bounds_from_the_thread(const float *x, int n, float *y) {
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k <= t; k++) sum += x[k];
  for (int k = t; k < n; k++) sum -= 2 * x[k];
  for (int k = n - t; k >= 0; k -= 3) sum += x[k + i];
  for (int k = 1; k < n; k += t + 1) sum += 4 * x[k];
  for (unsigned k = t; k-- > 5;) sum += 0.25f;
  y[i] = sum;
}

__global__ void linked_list(const int *next, const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, length = 0;
  const int *best = nullptr;
  for (int node = next[i]; node % 5 && length < 30; node = next[node], length++)
    if (!best || a[node] > *best) best = a + node;
  out[i] = best ? int(best - a) * 32 + length : -1;
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "divergent_loops.cu"
#include "check.h"

int main() {
  CHECK_SIZES(counter_after_break, m->a, 12, m->out);
  CHECK_SIZES(counter_after_break, m->a, 0, m->out);
  CHECK_SIZES(linear_index_after_break, m->a, m->out);
  CHECK_SIZES(constants_meet_at_a_join, m->a, 3, 6, m->out);
  CHECK_SIZES(break_continue_return, m->a, m->out);
  CHECK_SIZES(uniform_loop_under_a_mask, m->a, 40, m->out);
  CHECK_SIZES(branch_that_nobody_takes, m->a, 0, nullptr, m->out);
  CHECK_SIZES(rotating_values, m->a, m->out);
  CHECK_SIZES(collatz_and_gcd, m->a, m->out);
  CHECK_SIZES(returns_from_a_helper, m->a, 4, m->out);
  CHECK_SIZES(short_circuits, m->a, m->out);
  CHECK_SIZES(bounds_from_the_thread, m->x, 50, m->y);
  CHECK_SIZES(linked_list, m->order, m->a, m->out);
  return finish();
}
#endif
