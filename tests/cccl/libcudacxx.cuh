// libcu++: atomics with orderings and scopes, barriers, pipelines and the standard library.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/complex>
#include <cuda/std/tuple>

#include "check.h"

namespace libcudacxx_tests {

constexpr int THREADS = 64, BLOCKS = 5, N = THREADS * BLOCKS;

struct Totals {
  cuda::atomic<int> count;
  cuda::atomic<float, cuda::thread_scope_device> sum;
  cuda::std::atomic<unsigned long long> bits;
  cuda::atomic<short, cuda::thread_scope_device> small;
  int most;
};

__global__ void atomics(const int *in, Totals *totals) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  totals->count++;
  totals->sum.fetch_add(in[i], cuda::memory_order_relaxed);
  totals->bits.fetch_or(1ull << in[i] % 61, cuda::memory_order_acq_rel);
  totals->small.fetch_sub(3);
  cuda::atomic_ref<int, cuda::thread_scope_device>(totals->most).fetch_max(in[i]);
}

// Each block waits for the one before it.
__global__ void chain(int *turn, int *order) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ticket(*turn);
  if (threadIdx.x) return;
  while (ticket.load(cuda::memory_order_acquire) != blockIdx.x) {
  }
  order[blockIdx.x] = blockIdx.x ? 2 * order[blockIdx.x - 1] : 1;
  ticket.store(blockIdx.x + 1, cuda::memory_order_release);
}

__global__ void reverse_with_barrier(const int *in, int *out) {
  __shared__ int tile[THREADS];
  // A __shared__ variable with a constructor would have clang read all the headers again.
  __shared__ long long storage;
  auto &barrier = reinterpret_cast<cuda::barrier<cuda::thread_scope_block> &>(storage);
  int t = threadIdx.x, start = blockIdx.x * THREADS;
  if (t == 0) init(&barrier, THREADS);
  __syncthreads();
  auto warp = cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block());
  cuda::memcpy_async(warp, &tile[t & 32], &in[start + (t & 32)], 32 * sizeof(int), barrier);
  barrier.arrive_and_wait();
  int value = tile[THREADS - 1 - t];
  barrier.wait(barrier.arrive());
  tile[t] = value;
  barrier.arrive_and_wait();
  out[start + t] = tile[t ^ 1];
}

__global__ void reverse_with_pipeline(const int *in, int *out) {
  __shared__ int tile[THREADS];
  int t = threadIdx.x, start = blockIdx.x * THREADS;
  auto pipe = cuda::make_pipeline();
  pipe.producer_acquire();
  cuda::memcpy_async(&tile[t], &in[start + t], cuda::aligned_size_t<4>(4), pipe);
  pipe.producer_commit();
  pipe.consumer_wait();
  __syncthreads();
  out[start + t] = tile[(THREADS - 1 - t) ^ 1];
  pipe.consumer_release();
}

__global__ void standard_library(const int *in, int *out) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  cuda::std::array<int, 2> pair = {in[i], cuda::std::bit_width((unsigned)in[i])};
  auto [x, width] = cuda::std::make_tuple(pair.front(), pair.back());
  cuda::std::complex<float> z(x, width);
  out[i] = (z * z).imag();
}

void run() {
  std::vector<int> x = numbers<int>(N, 0, 999), expected(N);
  int *in = managed(x), *out = managed(x), *turn = managed(std::vector<int>(1));
  Totals *totals = (Totals *)managed(std::vector<long long>(sizeof(Totals)));

  atomics<<<BLOCKS, THREADS>>>(in, totals);
  cudaDeviceSynchronize();
  unsigned long long bits = 0;
  for (int v : x) bits |= 1ull << v % 61;
  CHECK(totals->count == N && totals->small == -3 * N && totals->bits == bits);
  CHECK(totals->sum == std::accumulate(x.begin(), x.end(), 0));
  CHECK(totals->most == *std::max_element(x.begin(), x.end()));

  chain<<<BLOCKS, THREADS>>>(turn, out);
  CHECK(holds(out, {1, 2, 4, 8, 16}));

  for (int i = 0; i < N; i++) expected[i] = x[i ^ (THREADS - 1) ^ 1];
  for (auto kernel : {reverse_with_barrier, reverse_with_pipeline}) {
    cudaMemset(out, 0, N * sizeof(int));
    kernel<<<BLOCKS, THREADS>>>(in, out);
    CHECK(holds(out, expected));
  }

  standard_library<<<BLOCKS, THREADS>>>(in, out);
  for (int i = 0; i < N; i++) expected[i] = x[i] ? 2 * x[i] * (32 - __builtin_clz(x[i])) : 0;
  CHECK(holds(out, expected));
}

} // namespace libcudacxx_tests
