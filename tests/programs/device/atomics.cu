// Each atomic function, for each type and scope, returns the old value and loses no update, in
// global and shared memory; a fence publishes a block's result to the last block.
#include <algorithm>
#include <vector>

#include "check.h"

typedef unsigned long long u64;
const int blocks = 12, threads = 100, total = blocks * threads;

template <class T> struct Cells {
  T sum, least, most, all, any, odd, exchanged, handed_back, swapped;
};
struct Everything {
  Cells<int> ints;
  Cells<unsigned> words;
  Cells<u64> longs;
  long long least, most;
  int down;
  unsigned up_to_six, down_from_six;
  float float_sum, float_exchanged, float_handed_back;
  double double_sum;
};

template <class T> __host__ __device__ T scrambled(int i) {
  return (T)((i + 1) * 0x9e3779b97f4a7c15ull);
}
template <class T> __host__ __device__ T one_bit(int i) { return (T)1 << i % (8 * sizeof(T) - 3); }

// update_all returns a ticket that no other caller gets.
#define UPDATES(scope)                                                                         \
  template <class T> __device__ void update##scope(Cells<T> *cells, int i) {                   \
    T value = scrambled<T>(i);                                                                 \
    atomicAdd##scope(&cells->sum, value);                                                      \
    atomicMin##scope(&cells->least, value);                                                    \
    atomicMax##scope(&cells->most, value);                                                     \
    atomicAnd##scope(&cells->all, ~one_bit<T>(i));                                             \
    atomicOr##scope(&cells->any, one_bit<T>(i));                                               \
    atomicXor##scope(&cells->odd, value);                                                      \
    atomicXor##scope(&cells->handed_back, atomicExch##scope(&cells->exchanged, value));        \
    for (T seen = 0, old; (old = atomicCAS##scope(&cells->swapped, seen, seen + 3)) != seen;)  \
      seen = old;                                                                              \
  }                                                                                            \
  __device__ int update_all##scope(Everything *e, int i) {                                     \
    update##scope(&e->ints, i);                                                                \
    update##scope(&e->words, i);                                                               \
    update##scope(&e->longs, i);                                                               \
    atomicMin##scope(&e->least, scrambled<long long>(i));                                      \
    atomicMax##scope(&e->most, scrambled<long long>(i));                                       \
    atomicInc##scope(&e->up_to_six, 6);                                                        \
    atomicDec##scope(&e->down_from_six, 6);                                                    \
    atomicAdd##scope(&e->float_sum, 0.5f * i);                                                 \
    atomicAdd##scope(&e->double_sum, 0.25 * i);                                                \
    atomicAdd##scope(&e->float_handed_back, atomicExch##scope(&e->float_exchanged, 0.5f * i)); \
    return -atomicSub##scope(&e->down, 1);                                                     \
  }
UPDATES()
UPDATES(_block)
UPDATES(_system)

__global__ void in_global(Everything *device, Everything *system, int *tickets) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tickets[i] = update_all(device, i);
  tickets[total + i] = update_all_system(system, i);
}

__global__ void in_shared(Everything *state, int *tickets) {
  __shared__ Everything local;
  if (threadIdx.x == 0)
    local = *state;
  __syncthreads();
  tickets[threadIdx.x] = update_all_block(&local, threadIdx.x);
  __threadfence_block();
  __syncthreads();
  if (threadIdx.x == 0)
    *state = local;
}

Everything *initial() {
  Everything *e = zeroed<Everything>(1);
  e->ints.all = e->words.all = e->words.least = ~0u;
  e->longs.all = e->longs.least = ~0ull;
  return e;
}

template <class T> void check_cells(const Cells<T> &cells, int count) {
  u64 sum = 0;
  T least = scrambled<T>(0), most = least, any = 0, odd = 0;
  for (int i = 0; i < count; i++) {
    T value = scrambled<T>(i);
    sum += value, any |= one_bit<T>(i), odd ^= value;
    least = std::min(least, value), most = std::max(most, value);
  }
  CHECK(cells.sum == (T)sum && cells.swapped == (T)(3 * count));
  CHECK(cells.least == least && cells.most == most);
  CHECK(cells.all == (T)~any && cells.any == any && cells.odd == odd);
  CHECK((cells.exchanged ^ cells.handed_back) == odd);
}

void check(const Everything &e, int *tickets, int count) {
  check_cells(e.ints, count);
  check_cells(e.words, count);
  check_cells(e.longs, count);
  std::vector<long long> values;
  std::sort(tickets, tickets + count);
  for (int i = 0; i < count; i++) {
    values.push_back(scrambled<long long>(i));
    CHECK(tickets[i] == i);
  }
  std::sort(values.begin(), values.end());
  CHECK(e.least == values.front() && e.most == values.back());
  CHECK(e.up_to_six == count % 7u && e.down_from_six == (7 - count % 7u) % 7);
  double sum = count * (count - 1) / 2;
  CHECK(e.float_sum == sum / 2 && e.double_sum == sum / 4);
  CHECK(e.float_exchanged + e.float_handed_back == sum / 2);
}

__global__ void other_widths(unsigned short *halves, float4 *vector) {
  unsigned short *half = halves + threadIdx.x % 2;
  for (unsigned short seen = 0, old;
       (old = atomicCAS(half, seen, (unsigned short)(seen + 1))) != seen;)
    seen = old;
#if defined(__POLYLIFT__) || __CUDA_ARCH__ >= 900
  atomicAdd(vector, make_float4(1, 2, 3, 4));
  atomicAdd((float2 *)vector, make_float2(4, 4));
#endif
}

__device__ unsigned finished;
__global__ void last_block_sums(volatile int *partial, int *result) {
  partial[blockIdx.x] = blockIdx.x + 1;
  __threadfence();
  if (atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1) {
    for (int block = 0; block < gridDim.x; block++)
      *result += partial[block];
    __threadfence_system();
  }
}

int main() {
  Everything *device = initial(), *system = initial(), *shared = initial();
  int *tickets = zeroed<int>(3 * total), *partial = zeroed<int>(500), *result = zeroed<int>(1);
  unsigned short *halves = zeroed<unsigned short>(2);
  float4 *vector = zeroed<float4>(1);
  in_global<<<blocks, threads>>>(device, system, tickets);
  in_shared<<<1, threads>>>(shared, tickets + 2 * total);
  other_widths<<<blocks, threads>>>(halves, vector);
  last_block_sums<<<500, 1>>>(partial, result);
  wait_for_kernels();
  check(*device, tickets, total);
  check(*system, tickets + total, total);
  check(*shared, tickets + 2 * total, threads);
  CHECK(halves[0] == total / 2 && halves[1] == total / 2);
  CHECK(vector->x == 5 * total && vector->y == 6 * total && vector->z == 3 * total &&
        vector->w == 4 * total);
  CHECK(*result == 500 * 501 / 2);
  return finish();
}
