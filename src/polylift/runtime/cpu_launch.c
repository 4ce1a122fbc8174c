/* Runs a kernel's blocks on the pool, and serves the calls that its code makes.
 *
 * An entry runs on a stack of the runtime's own, so the launching thread's may be small, and a
 * trap leaves it, from any depth or any fiber, by switching back.
 */
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cpu.h"
#include "machine.h"

enum { STACK_BYTES = 32 * MB, BUFFER_SLACK = 4 * KB };

struct chunk {
  struct cpu_launch *launch;
  uint64_t first, end;
};

static bool has_failed(struct cpu_launch *launch) {
  return atomic_load_explicit(&launch->failed, memory_order_relaxed);
}

/* A block that was suspended may end on another thread than it started on. */
__attribute__((noinline)) static void *exit_context(void) { return this_thread()->exit_context; }

static void *enter(void *argument) {
  struct chunk *chunk = argument;
  struct cpu_launch *launch = chunk->launch;
  launch->entry(launch->args, &launch->shape, chunk->first, chunk->end);
  return exit_context();
}

/* Kernels round and keep subnormals whatever the program has chosen. Returns what to restore. */
static uint64_t use_default_floats(void) {
  uint64_t control = float_control();
  if ((control & ~(uint64_t)FLOAT_STATUS_BITS) != DEFAULT_FLOAT_CONTROL)
    set_float_control(DEFAULT_FLOAT_CONTROL);
  return control;
}

static void restore_floats(uint64_t control) {
  if ((control & ~(uint64_t)FLOAT_STATUS_BITS) != DEFAULT_FLOAT_CONTROL) set_float_control(control);
}

static void run_entry(struct cpu_launch *launch, uint64_t first, uint64_t end, void *suspended) {
  if (has_failed(launch)) return;
  struct thread *thread = this_thread();
  struct runner *runner = &thread->runner;
  if (!runner->stack.start) runner->stack = plrt_map_stacks(1, STACK_BYTES);
  if (!runner->stack.start) plrt_fatal("out of memory for a kernel's stack");
  if (!suspended) runner->named_count = 0;

  uint64_t control = use_default_floats();
  struct chunk chunk = {launch, first, end};
  thread->running = launch;
  /* The slack above keeps small overruns of local and shared arrays readable. */
  char *top = runner->stack.start + STACK_BYTES - 64 * KB;
  if (suspended)
    plrt_switch(&thread->exit_context, suspended);
  else
    plrt_call_on_stack(&thread->exit_context, top, enter, &chunk);
  thread->running = NULL;
  restore_floats(control);
}

static void apply_sums(void) {
  struct thread *thread = this_thread();
  if (!plrt_has_sums(thread)) return;
  uint64_t control = use_default_floats();
  plrt_apply_sums(thread);
  restore_floats(control);
}

void plrt_cpu_enter(struct cpu_launch *launch, uint64_t first, uint64_t end, void *suspended) {
  run_entry(launch, first, end, suspended);
  apply_sums();
}

static void run_blocks(void *launch, uint64_t first, uint64_t end) {
  run_entry(launch, first, end, NULL);
}

void plrt_cpu_run(const polylift_kernel *kernel, struct cpu_launch *launch) {
  const polylift_launch *shape = &launch->shape;
  uint64_t blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
  uint32_t threads = shape->block[0] * shape->block[1] * shape->block[2];
  plrt_pool_run(&(struct job){
      .run = run_blocks,
      .finish = apply_sums,
      .context = launch,
      .kind = (uintptr_t)kernel->entry,
      .items = blocks,
      .item_cycles = saturating_product(kernel->thread_cycles, threads),
      .row = blocks > shape->grid[0] ? shape->grid[0] : 0,
      .ordered = kernel->flags & POLYLIFT_KERNEL_ORDERED,
  });
}

void plrt_cpu_launch(const polylift_kernel *kernel, const polylift_launch *shape, void **args,
                     struct fault *fault) {
  plrt_flush_output();
  fault->error = cudaSuccess;
  struct cpu_launch launch = {
      .entry = kernel->entry, .args = args, .shape = *shape, .fault = fault};
  plrt_cpu_run(kernel, &launch);
  if (launch.run_children) launch.run_children(&launch);
}

__attribute__((noreturn)) static void leave_entry(struct thread *thread) {
  void *abandoned;
  plrt_switch(&abandoned, thread->exit_context);
  __builtin_unreachable();
}

void plrt_abandon(cudaError_t error, const char *format, ...) {
  struct thread *thread = this_thread();
  struct cpu_launch *launch = thread->running;
  if (!atomic_exchange(&launch->failed, true)) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(launch->fault->message, sizeof launch->fault->message, format, arguments);
    va_end(arguments);
    launch->fault->error = error;
  }
  leave_entry(thread);
}

void plrt_leave_if_failed(void) {
  struct thread *thread = this_thread();
  if (has_failed(thread->running)) leave_entry(thread);
}

void __polylift_rt_trap(void) {
  plrt_abandon(cudaErrorLaunchFailure, "polylift: a kernel executed a trap");
}

void __polylift_rt_assert_fail(const char *expression, const char *file, unsigned line,
                               const char *function, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned thread_x, unsigned thread_y,
                               unsigned thread_z) {
  plrt_abandon(cudaErrorAssert,
               "%s:%u: %.1000s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.", file,
               line, function ? function : "", block_x, block_y, block_z, thread_x, thread_y,
               thread_z, expression);
}

static void release_buffer(struct buffer *buffer) {
  if (buffer->start) munmap(buffer->start, buffer->bytes);
  *buffer = (struct buffer){0};
}

/* At least `bytes`, with slack on both sides. Growing loses the contents. */
static void *reserve(struct buffer *buffer, uint64_t bytes) {
  if (!buffer->start || bytes > buffer->bytes - 2 * BUFFER_SLACK) {
    release_buffer(buffer);
    void *start = MAP_FAILED;
    size_t mapped = round_up(bytes + 2 * BUFFER_SLACK, 256 * KB);
    if (bytes <= plrt_heap_capacity())
      start = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
      plrt_abandon(cudaErrorLaunchOutOfResources,
                   "polylift: out of memory for the %llu bytes that a block needs",
                   (unsigned long long)bytes);
    *buffer = (struct buffer){start, mapped};
  }
  return buffer->start + BUFFER_SLACK;
}

void *__polylift_rt_scratch(uint64_t bytes) {
  return reserve(&this_thread()->runner.scratch, bytes);
}

uint64_t __polylift_rt_cache_bytes(void) {
  enum { THREADS_A_CACHE = 16 }; /* on AMD's processors */
  struct process *process = this_process();
  if (!process->cache_bytes) {
    uint64_t one = plrt_shared_cache_bytes();
    uint64_t all = one * ((plrt_pool_size() + THREADS_A_CACHE - 1) / THREADS_A_CACHE);
    process->cache_bytes = one ? all - all / 4 : UINT64_MAX;
  }
  return process->cache_bytes;
}

void *__polylift_rt_dynamic_shared(void) {
  struct thread *thread = this_thread();
  return reserve(&thread->runner.dynamic_shared, thread->running->shape.dynamic_shared_bytes);
}

void plrt_cpu_forget_thread(struct thread *thread) {
  plrt_unmap_stacks(thread->runner.stack, 1);
  release_buffer(&thread->runner.scratch);
  release_buffer(&thread->runner.dynamic_shared);
  plrt_free_scheduler(thread->runner.scheduler);
  free(thread->runner.named);
  plrt_free_sums(thread);
}

/* The C library's heap serves device code, so cudaLimitMallocHeapSize does not bound it. */
void *__polylift_rt_malloc(size_t bytes) { return malloc(bytes); }
void __polylift_rt_free(void *pointer) { free(pointer); }

/* The device reports a clock of 1 GHz. */
long long __polylift_rt_clock(void) { return (long long)nanoseconds(); }

/* CUDA promises between none and twice the time, at most a millisecond. Programs sleep while they
 * wait for another thread, so the core is offered to one. */
void __polylift_rt_nanosleep(unsigned duration) {
  plrt_leave_if_failed();
  if (duration >= 100000)
    nanosleep(&(struct timespec){.tv_nsec = smaller(duration, 1000000)}, NULL);
  else if (duration >= 1000)
    sched_yield();
}
