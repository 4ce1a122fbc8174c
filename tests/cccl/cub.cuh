// CUB's collectives of a warp and of a block, and a device-wide call. Thrust makes the others.
#include <cub/cub.cuh>

#include "check.h"

namespace cub_tests {

constexpr int THREADS = 128, ITEMS = 4, TILE = THREADS * ITEMS, BLOCKS = 3;
static_assert(cub::DivideAndRoundUp(9, 4) == 3 && CUB_ROUND_UP_NEAREST(9, 4) == 12);

__global__ void warps(const int *in, int *sums, int *scans, int *eighths) {
  __shared__ cub::WarpReduce<int>::TempStorage reduce[THREADS / 32];
  __shared__ cub::WarpScan<int>::TempStorage scan[THREADS / 32];
  __shared__ cub::WarpReduce<float, 8>::TempStorage small[THREADS / 8];
  int t = threadIdx.x, sum = cub::WarpReduce<int>(reduce[t / 32]).Sum(in[t]);
  if (t % 32 == 0) sums[t / 32] = sum;
  cub::WarpScan<int>(scan[t / 32]).ExclusiveSum(in[t], scans[t]);
  float most = cub::WarpReduce<float, 8>(small[t / 8]).Reduce(in[t], cub::Max());
  if (t % 8 == 0) eighths[t / 8] = most;
}

__global__ void blocks(const int *in, double *sums, int *scans, int *sorted) {
  using Load = cub::BlockLoad<int, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<int, THREADS, ITEMS, cub::BLOCK_STORE_TRANSPOSE>;
  using Reduce = cub::BlockReduce<double, THREADS>;
  using Scan = cub::BlockScan<int, THREADS>;
  using Sort = cub::BlockRadixSort<int, THREADS, ITEMS>;
  __shared__ union {
    Load::TempStorage load;
    Store::TempStorage store;
    Reduce::TempStorage reduce;
    Scan::TempStorage scan;
    Sort::TempStorage sort;
  } shared;
  int items[ITEMS], scanned[ITEMS], start = blockIdx.x * TILE;
  Load(shared.load).Load(in + start, items);
  __syncthreads();
  double sum = Reduce(shared.reduce).Sum((double)items[0] + items[1] + items[2] + items[3]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
  __syncthreads();
  Scan(shared.scan).InclusiveSum(items, scanned);
  __syncthreads();
  Store(shared.store).Store(scans + start, scanned);
  __syncthreads();
  Sort(shared.sort).Sort(items);
  cub::StoreDirectBlocked(threadIdx.x, sorted + start, items);
}

// Each device-wide call is made twice: first it only says how much storage it needs.
#define RUN(function, ...)                                       \
  do {                                                           \
    void *storage = nullptr;                                     \
    size_t bytes = 0;                                            \
    CHECK(function(storage, bytes, __VA_ARGS__) == cudaSuccess); \
    cudaMalloc(&storage, bytes);                                 \
    CHECK(function(storage, bytes, __VA_ARGS__) == cudaSuccess); \
    cudaDeviceSynchronize();                                     \
    cudaFree(storage);                                           \
  } while (0)

void run() {
  const int n = 50003;
  std::vector<int> x = numbers<int>(n, -999, 999);
  int *in = managed(x), *a = managed(x), *b = managed(x), *c = managed(x);
  double *sums = managed(std::vector<double>(BLOCKS));

  warps<<<1, THREADS>>>(in, a, b, c);
  cudaDeviceSynchronize();
  for (int t = 0; t < THREADS; t++) {
    int *first = &x[t / 32 * 32], *eighth = &x[t / 8 * 8];
    CHECK(a[t / 32] == std::accumulate(first, first + 32, 0));
    CHECK(b[t] == std::accumulate(first, &x[t], 0));
    CHECK(c[t / 8] == *std::max_element(eighth, eighth + 8));
  }

  blocks<<<BLOCKS, THREADS>>>(in, sums, a, b);
  for (int block = 0; block < BLOCKS; block++) {
    std::vector<int> tile(&x[block * TILE], &x[block * TILE] + TILE), scanned(TILE);
    std::partial_sum(tile.begin(), tile.end(), scanned.begin());
    std::sort(tile.begin(), tile.end());
    CHECK(holds(a + block * TILE, scanned) && sums[block] == scanned.back());
    CHECK(holds(b + block * TILE, tile));
  }

  // With an iterator and an operator that only CUDA 12's CUB had.
  int *ends = managed(std::vector<int>{0, 0, 40, n});
  cub::CountingInputIterator<int> counting(1);
  RUN(cub::DeviceSegmentedReduce::Reduce, counting, a, 3, ends, ends + 1, cub::Sum(), 0);
  CHECK(holds(a, {0, 820, int(n * (n + 1l) / 2) - 820}));
}

} // namespace cub_tests
