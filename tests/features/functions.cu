// nvstd::function, on both sides.
#include <nvfunctional>

#include "../programs/device/check.h"

__host__ __device__ int twice(int x) { return 2 * x; }

// Too large to be held in place. It counts its copies.
struct Table {
  int entries[20], *alive;
  __host__ __device__ Table(int *count) : entries{5, 6, 7}, alive(count) { ++*alive; }
  __host__ __device__ Table(const Table &other) : alive(other.alive) {
    for (int i = 0; i < 20; i++) entries[i] = other.entries[i];
    ++*alive;
  }
  __host__ __device__ ~Table() { --*alive; }
  __host__ __device__ int operator()(int i) const { return entries[i]; }
};

__host__ __device__ bool works(int offset) {
  int alive = 0, seen = 0;
  bool right;
  {
    nvstd::function<int(int)> plain = twice, large = Table(&alive), none = (int (*)(int))nullptr;
    nvstd::function<int(int)> small = [=](int x) { return x + offset; }, copy = large;
    right = plain(4) == 8 && small(1) == offset + 1 && copy(2) == 7 && alive == 2 && !none;
    swap(small, large);
    copy = nullptr;
    nvstd::function<void(int)> discards = [&](int x) { return seen = x; };
    discards(3);
    right &= small(1) == 6 && large(0) == offset && alive == 1 && copy == nullptr && seen == 3;
  }
  return right && !alive;
}

__global__ void count_working(int *count) { atomicAdd(count, works(threadIdx.x)); }

int main() {
  int *count = zeroed<int>(1);
  count_working<<<2, 40>>>(count);
  wait_for_kernels();
  CHECK(works(9) && *count == 80);
  return finish();
}
