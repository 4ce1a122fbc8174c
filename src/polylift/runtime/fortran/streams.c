/* Default streams, of the thread and of each array, and the launches that use them. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>

#include "host.h"

struct tie {
  const char *start; /* of an allocation */
  cudaStream_t stream;
};

cudaStream_t plf_stream_of(const void *address, cudaStream_t otherwise) {
  struct process *process = this_process();
  struct allocation found;
  if (!plrt_find_allocation(address, &found)) return otherwise;
  pthread_mutex_lock(&process->lock);
  struct tie **node = tfind(&found.start, &process->settings.array_streams, plrt_by_address);
  cudaStream_t stream = node ? (*node)->stream : otherwise;
  pthread_mutex_unlock(&process->lock);
  return stream;
}

void plf_untie_stream(const void *start) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  struct tie **node = tfind(&start, &process->settings.array_streams, plrt_by_address);
  struct tie *tie = node ? *node : NULL;
  if (tie) tdelete(tie, &process->settings.array_streams, plrt_by_address);
  pthread_mutex_unlock(&process->lock);
  free(tie);
}

cudaError_t plf_tie_stream(const void *address, cudaStream_t stream) {
  struct process *process = this_process();
  struct allocation found;
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(plrt_find_allocation(address, &found));
  struct tie *tie = plrt_new(sizeof *tie);
  tie->start = found.start;
  pthread_mutex_lock(&process->lock);
  struct tie **node = tsearch(tie, &process->settings.array_streams, plrt_by_address);
  if (!node) plrt_fatal("out of memory");
  (*node)->stream = stream;
  if (*node != tie) free(tie);
  pthread_mutex_unlock(&process->lock);
  return cudaSuccess;
}

int64_t _FortranACUFGetAssociatedStream(void *address) {
  return (int64_t)plf_stream_of(address, this_thread()->default_stream);
}

/* Anything out of range becomes a size that the launch refuses. */
static dim3 narrowed(const int64_t size[3]) {
  unsigned axes[3];
  for (int axis = 0; axis < 3; axis++)
    axes[axis] = size[axis] < 0 ? 0 : smaller(size[axis], UINT_MAX);
  return (dim3){axes[0], axes[1], axes[2]};
}

/* A `*` in the grid, which is -1, takes the blocks that the device holds at once. Those of a
 * cooperative kernel wait for each other, so there may be no more. */
static cudaError_t launch(const void *kernel, int64_t grid[3], const int64_t block[3],
                          const int64_t *stream, int shared_bytes, void **args, bool cooperative) {
  int64_t *open = NULL;
  uint64_t blocks = 1;
  for (int axis = 2; axis >= 0; axis--) {
    if (grid[axis] == -1) *(open = &grid[axis]) = 1;
    blocks = saturating_product(blocks, larger(grid[axis], 1));
  }
  dim3 threads = narrowed(block);
  uint64_t size = saturating_product((uint64_t)threads.x * threads.y, threads.z);
  if ((open || cooperative) && size && size <= MAX_BLOCK_THREADS) {
    int each;
    TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, size, shared_bytes));
    uint64_t resident = (uint64_t)each * plrt_properties()->multiProcessorCount;
    REQUIRE(!cooperative || blocks <= resident, cudaErrorCooperativeLaunchTooLarge);
    if (open) *open = larger(resident / blocks, 1);
  }
  return cudaLaunchKernel(kernel, narrowed(grid), threads, args, shared_bytes,
                          stream ? (cudaStream_t)*stream : this_thread()->default_stream);
}

/* As with chevrons in C, a failure waits for cudaGetLastError. */
#define LAUNCH(name, cooperative)                                                               \
  void _FortranACUF##name(const void *kernel, int64_t grid_x, int64_t grid_y, int64_t grid_z,   \
                          int64_t block_x, int64_t block_y, int64_t block_z,                    \
                          const int64_t *stream, int32_t shared_bytes, void **args) {           \
    launch(kernel, (int64_t[]){grid_x, grid_y, grid_z}, (int64_t[]){block_x, block_y, block_z}, \
           stream, shared_bytes, args, cooperative);                                            \
  }

LAUNCH(LaunchKernel, false)
LAUNCH(LaunchCooperativeKernel, true)
