/* Finds the records of the running block and of each of its threads.
 *
 * A block may be set aside and go on with another core, and its fiber scheduler goes with it. So
 * there is one record for each scheduler, which serves one block after another.
 */
#define _GNU_SOURCE
#include <search.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a tree, by the scheduler that each starts with */
static __thread struct block *last_found;

void *plck_reserve(size_t bytes) {
  void *start =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) plrt_fatal("out of address space for the checks");
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return start;
}

static struct block *this_block(void) {
  const void *scheduler = this_thread()->runner.scheduler;
  if (last_found && last_found->scheduler == scheduler) return last_found;
  pthread_mutex_lock(&lock);
  struct block **node = tfind(&scheduler, &blocks, plrt_by_address);
  if (!node) {
    struct block *block = plck_reserve(sizeof *block);
    block->scheduler = scheduler;
    if (!(node = tsearch(block, &blocks, plrt_by_address))) plrt_fatal("out of memory");
  }
  last_found = *node;
  pthread_mutex_unlock(&lock);
  return last_found;
}

static void start_block(struct block *block, const struct site *kernel) {
  block->launch = this_thread()->running;
  block->kernel = kernel;
  const uint32_t *size = block->launch->shape.block;
  block->thread_count = size[0] * size[1] * size[2];
  block->refused_accesses = block->barriers_opened = block->join_count = block->shared_count = 0;
  block->barrier = NULL;
  memset(block->others, 0, sizeof block->others);
  plck_restart_clocks(block);
}

/* The first thing that a kernel does. The scheduler starts thread 0 before any other. */
struct gpu_thread *__polylift_rt_check_enter(const struct site *kernel, uint32_t number, uint32_t x,
                                             uint32_t y, uint32_t z) {
  struct block *block = this_block();
  if (number == 0) {
    start_block(block, kernel);
    memcpy(block->index, (uint32_t[]){x, y, z}, sizeof block->index);
  }
  struct gpu_thread *thread = &block->threads[number];
  thread->block = block;
  thread->number = number;
  thread->barriers_passed = thread->joins_passed = thread->local_count = thread->locals_used = 0;
  thread->is_in_collective = false;
  return thread;
}

/* The first thing that any other function does. */
struct gpu_thread *__polylift_rt_check_thread(const struct site *function, uint32_t number) {
  struct block *block = this_block();
  if (block->launch != this_thread()->running || !block->threads[number].block)
    plrt_fatal("%s: this function has checks, but the kernel that calls it was built without them",
               SITE_TEXT(function, line));
  return &block->threads[number];
}
