/* Spare stacks and buffers for blocks. They are kept between launches, with their pages. */
#define _GNU_SOURCE
#include "grids.h"

struct runner *plrt_take_runner(void) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  struct runner *runner = process->spare_runners;
  if (runner) process->spare_runners = runner->next;
  pthread_mutex_unlock(&process->lock);
  return runner ? runner : plrt_new(sizeof *runner);
}

void plrt_return_runner(struct runner *runner) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  runner->next = process->spare_runners;
  process->spare_runners = runner;
  pthread_mutex_unlock(&process->lock);
}

void plrt_swap_runner(struct runner *runner) {
  struct runner *own = &this_thread()->runner, given = *runner;
  *runner = *own;
  *own = given;
}
