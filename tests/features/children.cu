// Launches from device code.
#include <algorithm>

#include "../programs/device/check.h"

struct Step {
  char factor;
  double offset;
};

__global__ void sort(int *items, int count) {
  int pivot = items[count / 2], low = 0, high = count - 1;
  while (low <= high) {
    while (items[low] < pivot) low++;
    while (items[high] > pivot) high--;
    if (low > high) break;
    int moved = items[low];
    items[low++] = items[high];
    items[high--] = moved;
  }
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  if (high > 0) sort<<<1, 1, 0, stream>>>(items, high + 1);
  if (low < count - 1) sort<<<1, 1, 0, cudaStreamFireAndForget>>>(items + low, count - low);
  cudaStreamDestroy(stream);
}

namespace steps {
template <class T> __global__ void apply(T *row, Step step) {
  row[threadIdx.x] = row[threadIdx.x] * step.factor + step.offset;
}
} // namespace steps

__global__ void add(float *row, double amount) { row[blockIdx.x * 4 + threadIdx.x] += amount; }
__global__ void nothing() {}

// Each row becomes ((0 + 1) * 3 + its number) * 2.
__global__ void rows(float *table, int *refused) {
  int number = blockIdx.x * blockDim.x + threadIdx.x;
  float *row = table + 8 * number;
  steps::apply<float><<<1, 8, 0, cudaStreamTailLaunch>>>(row, Step{2, 0});
  cudaMemsetAsync(row, 0, 8 * sizeof(float));
  add<<<2,
        dim3(4)>>>(row, 1);
  steps::apply<<<1, 8>>>(row, Step{3, (double)number});
  if (number) return;
  nothing<<<1, 2000>>>();
  *refused = cudaGetLastError() == cudaErrorInvalidConfiguration;
}

// Kernels could wait for their children before CUDA 12.
__global__ void waiting(float *row) {
#ifdef __POLYLIFT__
  __shared__ float before;
  if (threadIdx.x == 0) {
    before = row[0];
    add<<<2, 4>>>(row, 5);
    cudaDeviceSynchronize();
  }
  __syncthreads();
  row[threadIdx.x] -= before;
#endif
}

__device__ __noinline__ int &own_word() {
  __shared__ int word;
  return word;
}

// A child has shared memory of its own, also while its parent waits.
__global__ void nested(int *seen, int depth) {
  own_word() = depth;
#ifdef __POLYLIFT__
  if (depth < 2) nested<<<1, 1>>>(seen, depth + 1);
  cudaDeviceSynchronize();
#endif
  seen[depth] = own_word();
}

int main() {
  int *items = zeroed<int>(500), *refused = zeroed<int>(1), sorted[500];
  float *table = zeroed<float>(8 * 120);
  for (int i = 0; i < 500; i++) sorted[i] = items[i] = random_bits() % 300;
  std::fill(table, table + 8 * 120, 9);
  std::sort(sorted, sorted + 500);
  sort<<<1, 1>>>(items, 500);
  rows<<<3, 40>>>(table, refused);
  waiting<<<1, 8>>>(table);
  int *seen = zeroed<int>(3);
  nested<<<1, 1>>>(seen, 0);
  wait_for_kernels();
  CHECK(seen[0] == 0 && seen[1] == 1 && seen[2] == 2);
  CHECK(std::equal(items, items + 500, sorted) && *refused);
  for (int i = 0; i < 8 * 120; i++) CHECK(table[i] == (i < 8 ? 5 : 2 * (3 + i / 8)));
  return finish();
}
