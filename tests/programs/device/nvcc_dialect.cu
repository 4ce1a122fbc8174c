// What nvcc accepts and clang alone does not: declarations whose qualifiers differ, __shared__
// variables with constructors, a stray #pragma unroll, and old spellings of shared memory.
#include "check.h"

namespace geometry {
template <class T> struct Pair {
  T first, second;
  __host__ __device__ Pair();
  __device__ Pair operator+(const Pair &other) const;
  __device__ T &slot();
  T sum() const;
};
} // namespace geometry

template <class T> geometry::Pair<T>::Pair() : first(1), second(2) {}
template <class T> geometry::Pair<T> geometry::Pair<T>::operator+(const Pair &other) const {
  Pair result;
  result.first = first + other.first, result.second = second + other.second;
  return result;
}
template <class T> T &geometry::Pair<T>::slot() { return threadIdx.x % 2 ? second : first; }
template <class T> __host__ __device__ T geometry::Pair<T>::sum() const { return first + second; }

__device__ int mirrored(int size);
int twice(int x);
int mirrored(int size) { return size - 1 - threadIdx.x; }
__host__ __device__ int twice(int x) { return 2 * x; }

template <class T> __global__ void exchange(T *out) {
  __shared__ __align__(64) geometry::Pair<T> tile[2][32], last;
  __device__ __shared__ int offset;
  extern __shared__ int dynamic[1];
  auto fill = [=](int row) {
    tile[row][threadIdx.x].first = tile[row][threadIdx.x].second = threadIdx.x;
  };
#pragma unroll
  fill(0), fill(1);
  tile[1][threadIdx.x].slot() += 100;
  dynamic[threadIdx.x] = twice(threadIdx.x);
  if (threadIdx.x == 0)
    last = geometry::Pair<T>(), offset = sizeof tile + (size_t)tile % 64;
  __syncthreads();
  int other = mirrored(32);
  out[threadIdx.x] = (tile[0][other] + tile[1][other] + last).sum() + dynamic[other] + offset;
}

int main() {
  float *out = zeroed<float>(32);
  exchange<<<1, 32, 32 * sizeof(int)>>>(out);
  wait_for_kernels();
  for (int t = 0; t < 32; t++)
    CHECK(out[t] == 6 * (31 - t) + 100 + 3 + 512);
  CHECK(twice(4) == 8 && geometry::Pair<int>().sum() == 3);
  return finish();
}
