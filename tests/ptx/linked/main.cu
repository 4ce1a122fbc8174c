// Address spaces and named barriers across files.
#include <cooperative_groups.h>

#include "../../programs/device/check.h"
#include "spaces.h"

__constant__ int table[4];

__global__ void ask_other(int *spaces) {
  __shared__ int first[5], second[5];
  extern __shared__ int dynamic[];
  const void *asked[] = {first + 4, second,          dynamic + 1, other_tile() + 63,
                         table + 3, other_table + 2, spaces};
  for (int i = 0; i < 7; i++) spaces[i] = space_of(asked[i]);
  spaces[7] = __isShared(other_tile());
}

// Each file converts what the other reads, also after the block has been set aside.
__global__ void read_across(int *wrong) {
  __shared__ int first[512], second[512];
  extern __shared__ int dynamic[];
  int t = threadIdx.x, *tiles[] = {first, second, dynamic, other_tile()};
  for (int k = 0; k < 4; k++) tiles[k][t] = 1000 * blockIdx.x + 100 * k + t;
  unsigned own = __cvta_generic_to_shared(second), before = address_of(first - 1);
  cooperative_groups::this_grid().sync();
  int base = 1000 * blockIdx.x + 63 - t;
  bool right = load_shared(own + 4 * (63 - t)) == base + 100 && own == address_of(second);
  right &= load_shared(before + 4 * (64 - t)) == base;
  for (int k = 0; k < 4; k++) {
    right &= *(int *)__cvta_shared_to_generic(address_of(tiles[k] + 63 - t)) == base + 100 * k;
    right &= load_shared(__cvta_generic_to_shared(tiles[k]) + 4 * (63 - t)) == base + 100 * k;
  }
  if (!right) *wrong = 1;
}

// Two warps come to one barrier, each through its own file.
__global__ void hand_over(int *seen) {
  __shared__ volatile int value;
  if (threadIdx.x < 32) {
    meet();
    *seen = value;
  } else {
    value = 7;
    asm volatile("bar.sync 1, 64;" ::: "memory");
  }
}

int main() {
  int *spaces = zeroed<int>(11), *wrong = zeroed<int>(1), *seen = zeroed<int>(1);
  void *arguments[] = {&wrong};
  ask_other<<<1, 1, 8>>>(spaces);
  ask_within_other(spaces + 8);
  CHECK(!cudaLaunchCooperativeKernel(read_across, 5, 64, arguments, 256));
  hand_over<<<1, 64>>>(seen);
  wait_for_kernels();
  const int expected[] = {SHARED, SHARED, SHARED, SHARED,   CONSTANT, CONSTANT,
                          GLOBAL, 1,      SHARED, CONSTANT, GLOBAL};
  for (int i = 0; i < 11; i++) EXPECT(spaces[i] == expected[i], "%d gives %d", i, spaces[i]);
  CHECK(!*wrong && *seen == 7);
  return finish();
}
