#include "spaces.h"

__constant__ int other_table[3];

__device__ __noinline__ int space_of(const void *pointer) {
  return __isShared(pointer) * SHARED | __isConstant(pointer) * CONSTANT |
         __isGlobal(pointer) * GLOBAL;
}

__device__ unsigned address_of(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ int load_shared(unsigned address) {
  int value;
  asm volatile("ld.shared.s32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
  return value;
}

__device__ int *other_tile() {
  __shared__ int tile[64];
  return tile;
}

__device__ void meet() { asm volatile("bar.sync 1, 64;" ::: "memory"); }

__global__ void ask(int *spaces) {
  __shared__ int own;
  spaces[0] = space_of(&own), spaces[1] = space_of(other_table), spaces[2] = space_of(spaces);
}

void ask_within_other(int *spaces) { ask<<<1, 1>>>(spaces); }
