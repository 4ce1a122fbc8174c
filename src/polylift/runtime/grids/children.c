/* Launches from device code, on the CPU.
 *
 * A child waits until its parent's grid has ended, which CUDA allows. Children then run in the
 * order of their launches, each with all its descendants before the next: that satisfies every
 * stream and event. Those of the tail stream come after their siblings.
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "grids.h"

#define TAIL_STREAM ((cudaStream_t)3)

struct child {
  struct child *next;
  const void *owner; /* the stack of the block that launched it */
  bool is_tail;
  const polylift_kernel *kernel; /* null for a copy, or a fill if that has no source */
  polylift_launch shape;
  void **args;
  void *to;
  const void *from;
  int value;
  size_t bytes;
};

/* A launch has its children newest first. Puts them before `rest`, in the order to run them. */
static struct child *in_order(struct child *newest, struct child *rest) {
  for (int tails = 1; tails >= 0; tails--) {
    for (struct child **link = &newest; *link;) {
      struct child *child = *link;
      if (child->is_tail == tails) {
        *link = child->next;
        child->next = rest;
        rest = child;
      } else {
        link = &child->next;
      }
    }
  }
  return rest;
}

/* Returns the kernel's own children. A thread that is running a block cannot use the pool. */
static struct child *run_kernel(const struct child *child, struct fault *fault, bool on_pool) {
  const polylift_kernel *kernel = child->kernel;
  struct cpu_launch launch = {
      .entry = kernel->entry, .args = child->args, .shape = child->shape, .fault = fault};
  if (kernel->exclusive && plrt_arguments_are_distinct(kernel, child->args))
    launch.shape.flags |= POLYLIFT_LAUNCH_DISTINCT;
  const uint32_t *grid = launch.shape.grid;
  if (on_pool)
    plrt_cpu_run(kernel, &launch);
  else
    plrt_cpu_enter(&launch, 0, (uint64_t)grid[0] * grid[1] * grid[2], NULL);
  return launch.children;
}

/* After a failure the rest are only freed. */
static void run_all(struct child *newest, struct fault *fault, bool on_pool) {
  for (struct child *child = in_order(newest, NULL), *rest; child; child = rest) {
    rest = child->next;
    if (!fault->error && child->kernel) rest = in_order(run_kernel(child, fault, on_pool), rest);
    if (!fault->error && child->from) memmove(child->to, child->from, child->bytes);
    if (!fault->error && child->to && !child->from) memset(child->to, child->value, child->bytes);
    free(child->args);
    free(child);
  }
}

static void run_children(struct cpu_launch *parent) {
  run_all(parent->children, parent->fault, true);
}

static void enqueue(struct child made, cudaStream_t stream) {
  struct thread *thread = this_thread();
  struct cpu_launch *parent = thread->running;
  struct child *child = plrt_new(sizeof *child);
  *child = made;
  child->owner = thread->runner.stack.start;
  child->is_tail = stream == TAIL_STREAM;
  pthread_mutex_lock(&this_process()->lock);
  child->next = parent->children;
  parent->children = child;
  parent->run_children = run_children;
  pthread_mutex_unlock(&this_process()->lock);
}

/* `sizes` are the grid's, the block's and that of shared memory. The arguments have no gaps. */
int __polylift_rt_child_launch(polylift_entry entry, const uint32_t *sizes, const char *arguments,
                               cudaStream_t stream) {
  struct child child = {.kernel = plrt_find_kernel(entry)};
  struct fault refusal;
  cudaError_t error = cudaErrorInvalidDeviceFunction;
  memcpy(&child.shape, sizes, offsetof(polylift_launch, flags));
  if (child.kernel)
    error = plrt_check_shape(child.kernel, &child.shape, MAX_SHARED_BYTES, &refusal);
  if (error) return this_thread()->running->child_error = error;
  void *args[child.kernel->parameter_count + 1];
  for (uint32_t i = 0; i < child.kernel->parameter_count; i++) {
    args[i] = (void *)arguments;
    arguments += child.kernel->parameter_sizes[i];
  }
  child.args = plrt_copy_arguments(child.kernel, args);
  enqueue(child, stream);
  return cudaSuccess;
}

void __polylift_rt_child_copy(void *to, const void *from, int value, size_t bytes,
                              cudaStream_t stream) {
  enqueue((struct child){.to = to, .from = from, .value = value, .bytes = bytes}, stream);
}

static struct child *take_own_children(struct thread *thread) {
  struct child *taken = NULL, **last = &taken;
  pthread_mutex_lock(&this_process()->lock);
  for (struct child **link = &thread->running->children; *link;) {
    struct child *child = *link;
    if (child->owner == thread->runner.stack.start && !child->is_tail) {
      *link = child->next;
      *last = child;
      last = &child->next;
    } else {
      link = &child->next;
    }
  }
  pthread_mutex_unlock(&this_process()->lock);
  *last = NULL;
  return taken;
}

struct wait {
  struct child *children;
  struct fault fault;
};

static void *run_for_block(void *record) {
  struct wait *wait = record;
  struct runner *runner = plrt_take_runner();
  plrt_swap_runner(runner);
  run_all(wait->children, &wait->fault, false);
  plrt_swap_runner(runner);
  plrt_return_runner(runner);
  return NULL;
}

/* cudaDeviceSynchronize, which kernels could call before CUDA 12. The block's children run on a
 * thread of their own, since a shared variable that several functions name is thread-local. */
int __polylift_rt_child_wait(void) {
  struct wait wait = {.children = take_own_children(this_thread())};
  pthread_t thread;
  if (!wait.children) return cudaSuccess;
  if (pthread_create(&thread, NULL, run_for_block, &wait))
    plrt_abandon(cudaErrorLaunchOutOfResources, "polylift: cannot start a thread for a child grid");
  pthread_join(thread, NULL);
  if (wait.fault.error) plrt_abandon(wait.fault.error, "%s", wait.fault.message);
  return cudaSuccess;
}

int __polylift_rt_child_error(int clears) {
  _Atomic int *error = &this_thread()->running->child_error;
  return clears && *error ? atomic_exchange(error, cudaSuccess) : *error;
}

const char *__polylift_rt_child_error_text(int error, int gives_name) {
  return gives_name ? cudaGetErrorName(error) : cudaGetErrorString(error);
}
