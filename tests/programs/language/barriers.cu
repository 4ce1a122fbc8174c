// Barriers inside loops and conditions, and the values that must be carried across them.
namespace kernels {

__global__ void carried_values(const int *a, int rounds, int *out) {
  __shared__ int ring[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, own = a[i], older = 0,
      uniform = 1, linear = t;
  bool odd = own & 1;
  for (int r = 0; r < rounds; r++) {
    ring[t] = own;
    int before = uniform;
    uniform = uniform * 3 + r;
    __syncthreads();
    older = own;
    own = (ring[(t + uniform) % blockDim.x] + before + (odd ? ring[0] : a[linear])) % 1000;
    linear += 7;
    odd ^= own > 500;
    __syncthreads();
  }
  out[i] = own + 1000 * older + uniform + linear + odd;
}

// Loading again after the barrier would see the new contents.
__global__ void loaded_before_overwritten(int *a, int *out) {
  __shared__ int tile[256], flag;
  int t = threadIdx.x, *row = a + blockIdx.x * blockDim.x;
  int mirrored = row[blockDim.x - 1 - t], first = row[0];
  tile[t] = mirrored;
  if (t == 0) flag = 5;
  __syncthreads();
  int next = tile[(t + 1) % blockDim.x], old_flag = flag;
  row[t] = -t;
  __syncthreads();
  tile[t] = 0;
  if (t == blockDim.x - 1) flag = 9;
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] =
      mirrored + 3 * first + 5 * next + old_flag * flag + tile[0];
}

__global__ void uniform_branches(const int *a, int mode, int *out) {
  __shared__ int tile[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i], last = blockDim.x - 1;
  for (int r = 0; r < 5; r++) {
    if (r == mode) continue;
    if ((blockIdx.x + r) % 2) {
      tile[t] = v;
      __syncthreads();
      v += tile[last - t];
    } else if (a[r] > 400) {
      tile[last - t] = v;
      __syncthreads();
      v -= tile[t / 2];
      if (r > mode + 2) break;
    } else {
      v++;
    }
    switch (mode) {
      case 0: v += 2; __syncthreads(); break;
      case 1: v += 3;  // falls through
      default: __syncthreads(); v ^= 1;
    }
  }
  out[i] = v;
}

// The exit is the same for all threads, though only the contents of memory say so.
__global__ void until_nothing_changes(const int *a, int *out) {
  __shared__ int level[256];
  __shared__ bool changed;
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, rounds = 0;
  level[t] = a[i];
  do {
    __syncthreads();
    if (t == 0) changed = false;
    int offer = t > 0 ? level[t - 1] + 40 : 1000;
    __syncthreads();
    if (offer < level[t]) level[t] = offer, changed = true;
    rounds++;
    __syncthreads();
  } while (changed);
  out[i] = level[t] * 100 + rounds;
}

// Each thread has its own counter, but all make the same number of trips.
__global__ void per_thread_counter(const int *a, int trips, int *out) {
  __shared__ int tile[256];
  int t = threadIdx.x, sum = 0;
  for (int k = t; k < trips * blockDim.x; k += blockDim.x) {
    tile[t] = a[k + blockIdx.x];
    __syncthreads();
    sum += tile[blockDim.x - 1 - t] + k;
    __syncthreads();
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void voting_barriers(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i], total = 0;
  while (__syncthreads_or(v > 10)) {
    total += __syncthreads_count(v & 1);
    if (__syncthreads_and(v < 100)) total += 1000;
    v /= 3;
  }
  out[i] = total + v;
}

__global__ void writes_then_returns(const int *a, int *out) {
  __shared__ int tile[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[t] = a[i];
  if (t > 0 && a[i] % 3 == 0) {
    tile[t] = -t;
    return;
  }
  __syncthreads();
  out[i] = tile[(t + 1) % blockDim.x];
}

__global__ void half_return_each_round(const int *a, int *out) {
  __shared__ int tile[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  for (int live = blockDim.x; live > 1;) {
    int half = (live + 1) / 2;
    if (t >= half) {
      tile[t] = v;
      out[i] = live;
      return;
    }
    __syncthreads();
    if (t + half < live) v += tile[t + half];
    live = half;
  }
  out[i] = v;
}

__global__ void bitonic_sort(int *a) {
  __shared__ int keys[128];
  unsigned t = threadIdx.x;
  keys[t] = a[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (unsigned size = 2; size <= blockDim.x; size *= 2) {
    for (unsigned gap = size / 2; gap > 0; gap /= 2) {
      unsigned other = t ^ gap;
      if (other > t && (keys[t] > keys[other]) == ((t & size) == 0)) {
        int held = keys[t];
        keys[t] = keys[other];
        keys[other] = held;
      }
      __syncthreads();
    }
  }
  a[blockIdx.x * blockDim.x + threadIdx.x] = keys[t];
}

__global__ void up_and_down_sweep(const int *a, int *out) {
  __shared__ int tree[256];
  int t = threadIdx.x, n = 2 * blockDim.x, base = blockIdx.x * n, gap = 1;
  tree[2 * t] = a[base + 2 * t];
  tree[2 * t + 1] = a[base + 2 * t + 1];
  for (int active = n / 2; active > 0; active /= 2, gap *= 2) {
    __syncthreads();
    if (t < active) tree[gap * (2 * t + 2) - 1] += tree[gap * (2 * t + 1) - 1];
  }
  if (t == 0) tree[n - 1] = 0;
  for (int active = 1; active < n; active *= 2) {
    gap /= 2;
    __syncthreads();
    if (t < active) {
      int left = gap * (2 * t + 1) - 1, right = left + gap, held = tree[left];
      tree[left] = tree[right];
      tree[right] += held;
    }
  }
  __syncthreads();
  out[base + t] = tree[t];
  out[base + t + n / 2] = tree[t + n / 2];
}

// The only barrier orders one trip's stores before the next trip's loads, through global memory.
__global__ void swapped_buffers(int *a, int *b, int rounds) {
  int t = threadIdx.x, *from = a + blockIdx.x * blockDim.x, *to = b + blockIdx.x * blockDim.x;
  for (int r = 0; r < rounds; r++) {
    to[t] = from[t] + from[(t + 1) % blockDim.x];
    int *held = from;
    from = to, to = held;
    __syncthreads();
  }
}

// The store and the load look private to a thread, but are not when the arguments overlap.
__global__ void barrier_between_arguments(int *first, const int *second, int *out) {
  int t = threadIdx.x, base = blockIdx.x * 512;
  first[base + t] = t;
  __syncthreads();
  out[base + t] = second[base + t];
}

// Both ways end with the same store, but the first is made before the barrier opens.
__global__ void stores_and_returns(int n, int *out, const int *alias) {
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  if (t >= n) {
    out[i] = 100;
    return;
  }
  __syncthreads();
  out[i] = alias[i + n] + t;
}

// Through SPIR-V, the pointer to dynamic shared memory is then carried round a loop.
extern __shared__ __align__(16) unsigned char dynamic_shared[];
__global__ void returns_before_a_loop(int rounds, int *out) {
  int *s = (int *)dynamic_shared, t = threadIdx.x;
  if (t >= 40) return;
  for (int r = 0; r < rounds; r++) {
    __syncthreads();
    s[t] = t + r;
    __syncthreads();
    out[blockIdx.x * 40 + t] += s[39 - t];
  }
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "barriers.cu"
#include "check.h"

int main() {
  CHECK_SIZES(carried_values, m->a, 5, m->out);
  CHECK_SIZES(carried_values, m->a, 0, m->out);
  CHECK_SIZES(loaded_before_overwritten, m->a, m->out);
  for (int mode = 0; mode < 3; mode++) CHECK_SIZES(uniform_branches, m->a, mode, m->out);
  CHECK_SIZES(until_nothing_changes, m->a, m->out);
  CHECK_SIZES(per_thread_counter, m->a, 3, m->out);
  CHECK_SIZES(voting_barriers, m->a, m->out);
  CHECK_SIZES(writes_then_returns, m->a, m->out);
  CHECK_SIZES(half_return_each_round, m->a, m->out);
  CHECK(bitonic_sort, 2, 128, m->a);
  CHECK(bitonic_sort, 2, at_run_time(8), m->a);
  CHECK(up_and_down_sweep, 2, 128, m->a, m->out);
  CHECK(up_and_down_sweep, 2, at_run_time(4), m->a, m->out);
  CHECK_SIZES(swapped_buffers, m->a, m->b, 5);
  CHECK_SIZES(barrier_between_arguments, m->a, m->a + 20, m->out);
  CHECK(stores_and_returns, 2, 64, 32, m->out, m->out);
  CHECK_SHARED(returns_before_a_loop, 2, 64, 160, 3, m->out);
  return finish();
}
#endif
