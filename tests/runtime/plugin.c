/* A shared object with its own hidden copy of the runtime. */
#include "harness.h"

static void add_one(void *total, uint32_t thread) {
  __polylift_rt_barrier();
  atomic_fetch_add((_Atomic int *)total, __polylift_rt_shuffle(~0u, thread % 32, 1));
}

ENTRY(count_threads) {
  for (; first < end; first++) __polylift_rt_run_fibers(add_one, args[0], launch->block[0], 0);
}

void *plugin_kernel(void) { return plain(count_threads); }

void *plugin_allocate(void) {
  void *pointer;
  CHECK(!cudaMalloc(&pointer, sizeof(int)));
  return pointer;
}

int plugin_run(void *kernel, void *total) { return run(kernel, line(100), 64, total); }
int plugin_free(void *pointer) { return cudaFree(pointer); }
int plugin_last_error(void) { return cudaGetLastError(); }
