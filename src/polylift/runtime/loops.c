/* Runs the parallel loops of host code on the pool.
 *
 * The program did not ask for threads, so it must not be able to tell: a loop never waits for the
 * pool, leaves the cores to OpenMP's threads, computes in the caller's floating-point modes, and
 * keeps errno.
 */
#define _GNU_SOURCE
#include <errno.h>

#include "abi.h"
#include "machine.h"
#include "state.h"

int omp_in_parallel(void) __attribute__((weak));

struct loop {
  void (*run)(void *context, uint64_t first, uint64_t end, uint64_t worker);
  void *context;
  uint64_t float_control;
};

static void run_range(void *argument, uint64_t first, uint64_t end) {
  const struct loop *loop = argument;
  uint64_t own = float_control();
  bool differs = (own ^ loop->float_control) & ~(uint64_t)FLOAT_STATUS_BITS;
  if (differs) set_float_control(loop->float_control);
  loop->run(loop->context, first, end, this_thread()->worker);
  if (differs) set_float_control(own);
}

unsigned __polylift_workers(void) {
  int error = errno;
  unsigned size = plrt_pool_size();
  errno = error;
  return size;
}

void __polylift_parallel_for(void (*run)(void *, uint64_t, uint64_t, uint64_t), void *context,
                             uint64_t items) {
  if (!items) return;
  int error = errno;
  struct loop loop = {run, context, float_control()};
  struct job job = {.run = run_range, .context = &loop, .kind = (uintptr_t)run, .items = items};
  if ((omp_in_parallel && omp_in_parallel()) || !plrt_pool_try_run(&job)) run(context, 0, items, 0);
  errno = error;
}
