/* The CPU as a device: what its parts ask of each other. */
#ifndef POLYLIFT_CPU_H
#define POLYLIFT_CPU_H

#include "api.h"

/* What the device's headers call by name, beside the functions of abi.h. */
void *__polylift_rt_malloc(size_t bytes);
void __polylift_rt_free(void *pointer);
long long __polylift_rt_clock(void);
void __polylift_rt_nanosleep(unsigned duration);
__attribute__((noreturn)) void __polylift_rt_assert_fail(const char *expression, const char *file,
                                                         unsigned line, const char *function,
                                                         unsigned block_x, unsigned block_y,
                                                         unsigned block_z, unsigned thread_x,
                                                         unsigned thread_y, unsigned thread_z);

#pragma GCC visibility push(hidden)

extern const struct device plrt_cpu;

struct cpu_launch {
  polylift_entry entry;
  void **args;
  polylift_launch shape;
  struct fault *fault;
  _Atomic bool failed;
  struct grid *grid; /* of a cooperative launch */
  /* Set when the kernel launches others, under the process's lock. */
  struct child *children;
  void (*run_children)(struct cpu_launch *parent);
  _Atomic int child_error;
};

/* cpu_launch.c */
/* Runs blocks on this thread, from their start or from a `suspended` context. */
void plrt_cpu_enter(struct cpu_launch *launch, uint64_t first, uint64_t end, void *suspended);
/* Runs all blocks on the pool. The next one runs the kernel's children too. */
void plrt_cpu_run(const polylift_kernel *kernel, struct cpu_launch *launch);
void plrt_cpu_launch(const polylift_kernel *kernel, const polylift_launch *shape, void **args,
                     struct fault *fault);
void plrt_cpu_forget_thread(struct thread *thread);
/* Fails the launch that this thread is running, and leaves its entry. */
__attribute__((noreturn, format(printf, 2, 3))) void plrt_abandon(cudaError_t error,
                                                                  const char *format, ...);
/* Leaves the entry if another thread has failed the launch, so that no block waits for it. */
void plrt_leave_if_failed(void);

/* sums.c */
bool plrt_has_sums(struct thread *thread);
void plrt_apply_sums(struct thread *thread); /* if it has any */
void plrt_free_sums(struct thread *thread);

/* cpu_features.c */
void plrt_cpu_check_features(const polylift_module *module);

/* stacks.c. A context is the stack pointer of a suspended computation. */
struct buffer plrt_map_stacks(size_t count, size_t bytes_each);
void plrt_unmap_stacks(struct buffer stacks, size_t count);
/* Suspends the caller into *save. Then resumes a context, or calls a function on a new stack. If
 * the function returns, the context that it returns is resumed. */
void plrt_switch(void **save, void *resume);
void plrt_call_on_stack(void **save, void *top, void *(*function)(void *), void *argument);

/* fibers.c */
void plrt_free_scheduler(struct scheduler *scheduler);

#pragma GCC visibility pop

#endif
