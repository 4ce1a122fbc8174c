// Loops that wait for another warp of their block. Each hangs, or ends too soon, unless the
// compiler sees that it waits.
#include <cstdio>

enum Way { FENCE, COMPILER_BARRIER, UNCACHED_LOAD, RELAY };

template <Way way> __global__ void first_warp_waits_for_last(int *flag, int *out) {
  __shared__ int relay;
  int t = threadIdx.x;
  if (t < 32) {
    if (way == FENCE)
      while (*flag == 0) __threadfence();
    if (way == COMPILER_BARRIER)
      while (*flag == 0) asm volatile("" ::: "memory");
    if (way == UNCACHED_LOAD)
      while (__ldcv(flag) == 0) continue;
    if (way == RELAY) {
      do {
        __syncwarp();
        if (t == 0) relay = atomicAdd(flag, 0);
        __syncwarp();
      } while (!relay);
    }
    __threadfence();
    atomicAdd(out, flag[1]);
  } else if (t == blockDim.x - 1) {
    flag[1] = 8;
    __threadfence();
    atomicExch(flag, 1);
  }
}

// It swaps against what it has just read, as a lock-free update does, but it also waits.
__global__ void semaphore(int *taken, int *out) {
  int old;
  do old = *(volatile int *)taken;
  while (old >= 2 || atomicCAS(taken, old, old + 1) != old);
  atomicAdd(out, 1);
  atomicSub(taken, 1);
}

static int failures;

static void check(const char *name, void (*kernel)(int *, int *)) {
  int *memory, total = 0;
  cudaMalloc(&memory, 3 * sizeof(int));
  cudaMemset(memory, 0, 3 * sizeof(int));
  kernel<<<1, 256>>>(memory, memory + 2);
  cudaMemcpy(&total, memory + 2, sizeof total, cudaMemcpyDeviceToHost);
  cudaFree(memory);
  if (total == 256) return;
  printf("%s: the total is %d, not 256\n", name, total);
  failures++;
}

int main() {
  check("fence", first_warp_waits_for_last<FENCE>);
  check("compiler barrier", first_warp_waits_for_last<COMPILER_BARRIER>);
  check("uncached load", first_warp_waits_for_last<UNCACHED_LOAD>);
  check("relay", first_warp_waits_for_last<RELAY>);
  check("semaphore", semaphore);
  if (!failures) puts("ok");
  return failures != 0;
}
