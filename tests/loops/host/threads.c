/* Calls the runtime's two entry points for host loops as generated code does, in the situations
 * that a threaded program puts them in. The argument names the case. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi.h"

enum { ITEMS = 1000, MOST_WORKERS = 16 };

struct loop {
  _Atomic int visits[ITEMS], busy[MOST_WORKERS], helped;
  bool waits_for_help, must_be_alone;
  void (*inside)(uint64_t worker);
};

static void run(void *context, uint64_t first, uint64_t end, uint64_t worker) {
  struct loop *loop = context;
  assert(worker < __polylift_workers() && !loop->busy[worker]++);
  assert(!loop->must_be_alone || (worker == 0 && first == 0 && end == ITEMS));
  loop->helped |= worker != 0;
  while (loop->waits_for_help && !loop->helped) sched_yield();
  if (loop->inside) loop->inside(worker);
  for (uint64_t item = first; item < end; item++) loop->visits[item]++;
  loop->busy[worker]--;
}

static void check(struct loop *loop) {
  errno = EDOM;
  __polylift_parallel_for(run, loop, ITEMS);
  assert(errno == EDOM);
  for (int item = 0; item < ITEMS; item++) assert(loop->visits[item] == 1);
}

static void shared(void (*inside)(uint64_t)) {
  check(&(struct loop){.waits_for_help = true, .inside = inside});
}

static void alone(uint64_t worker) {
  (void)worker;
  check(&(struct loop){.must_be_alone = true});
}

static void *many_loops(void *unused) {
  for (int turn = 0; turn < 200; turn++) check(&(struct loop){0});
  return unused;
}

static void rounds_up(uint64_t worker) {
  volatile double one = 1, tiny = 1e-300;
  assert(one + tiny > 1 && worker < MOST_WORKERS);
}

static void rounds_to_nearest(uint64_t worker) {
  volatile double one = 1, tiny = 1e-300;
  assert(one + tiny == 1 && worker < MOST_WORKERS);
}

static void takes_no_signals(uint64_t worker) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  assert(sigismember(&blocked, SIGINT) == (worker != 0));
}

static int threads_alive(void) {
  int count = 0;
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &count);
  fclose(status);
  return count;
}

int main(int count, char **arguments) {
  const char *name = arguments[count - 1];
  shared(takes_no_signals);
  if (!strcmp(name, "nested")) {
    shared(alone);
  } else if (!strcmp(name, "pthreads")) {
    pthread_t threads[3];
    for (int k = 0; k < 3; k++) pthread_create(&threads[k], NULL, many_loops, NULL);
    for (int k = 0; k < 3; k++) pthread_join(threads[k], NULL);
  } else if (!strcmp(name, "openmp")) {
#pragma omp parallel num_threads(2)
    alone(0);
    shared(NULL);
  } else if (!strcmp(name, "fork")) {
    int status = -1;
    if (!fork()) shared(NULL), _exit(0);
    assert(wait(&status) > 0 && status == 0);
  } else if (!strcmp(name, "rounding")) {
    fesetround(FE_UPWARD), shared(rounds_up);
    fesetround(FE_TONEAREST), shared(rounds_to_nearest);
  } else {
    assert(!strcmp(name, "retirement"));
    while (threads_alive() > 1) usleep(10000);
    shared(takes_no_signals);
    puts("ok");
    pthread_exit(NULL);
  }
  puts("ok");
}
