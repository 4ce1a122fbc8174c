/* All of the runtime's mutable state: one record for the process and one for each thread.
 *
 * An executable and any number of shared objects may each carry a copy of the runtime. The copies
 * share these records (process.c), so a static variable may hold only what each copy can have for
 * itself.
 */
#ifndef POLYLIFT_STATE_H
#define POLYLIFT_STATE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "cuda_runtime_api.h"
#include "device.h"
#include "heap.h"
#include "pool.h"

#pragma GCC visibility push(hidden)

/* Copies share state only if they agree on this. Raise it whenever a shared record changes. */
#define STATE_VERSION 7

enum { LIMIT_COUNT = cudaLimitPersistingL2CacheSize + 1, MAX_NESTED_LAUNCHES = 32 };

/* What a program has set, and cudaDeviceReset forgets. */
struct settings {
  _Atomic size_t limits[LIMIT_COUNT];
  _Atomic unsigned flags, cache_config;
  _Atomic uint64_t pool_attributes[cudaMemPoolAttrReleaseThreshold + 1];
  _Atomic(cudaMemPool_t) current_pool; /* null for the default one */
  /* Of CUDA Fortran, under the process's lock: a tree, and a list in managed memory. */
  void *array_streams, *spare_descriptors;
};

/* What kernels have printed since the last synchronisation. */
struct output {
  pthread_mutex_t lock;
  char *text;
  size_t length, capacity;
  _Atomic bool waiting;
};

struct work;

struct process {
  struct pool pool;
  struct heap heap;
  struct output output;
  struct settings settings;
  const struct device *device; /* of the CUDA API */
  struct gpu *_Atomic gpus[4]; /* by target; each belongs to the first copy that needed it */
  pthread_key_t thread_key;
  bool launch_blocking;
  _Atomic long guard_pages;
  _Atomic uint64_t cache_bytes; /* 0 until a kernel asks */

  /* A failed kernel sets `pending_error`; the next synchronisation copies it to `sticky_error`. */
  _Atomic int pending_error, sticky_error;

  /* Null until a program uses graphs (see plrt_captured), and texture references. */
  bool (*_Atomic capture)(cudaStream_t stream, const struct work *work, cudaError_t *result);
  cudaError_t (*_Atomic before_launch)(void);

  pthread_mutex_t lock; /* guards the rest; the `void *` fields are trees of <search.h> */
  cudaDeviceProp properties; /* zero until a program asks */
  struct module *modules;
  void *functions, *variables, *allocations, *handles, *objects;
  struct graphs *graphs;
  struct references *references;
  struct runner *spare_runners;
  struct ffts *ffts; /* cuFFT's plans */
  size_t allocated_bytes;
  unsigned long long handles_created;
};

struct buffer {
  char *start;
  size_t bytes;
};

/* What a block needs of its thread while it runs. With one of its own it can be set aside. */
struct runner {
  struct runner *next; /* among the spare ones */
  struct buffer stack, scratch, dynamic_shared;
  struct scheduler *scheduler;
  struct named_range *named; /* spaces.c */
  unsigned named_count, named_capacity;
};

struct configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

struct thread {
  unsigned worker; /* its number in the pool; 0 for any thread of the program's own */

  /* As a runner of kernels. */
  struct cpu_launch *running;
  struct sums *sums;
  void *exit_context; /* where an abandoned entry goes */
  void *suspended;    /* the context of one that has left at its grid's barrier */
  struct runner runner;

  /* As a caller of the API. */
  cudaError_t last_error;
  unsigned configuration_count;
  struct configuration configurations[MAX_NESTED_LAUNCHES];
  struct fault fault; /* of its last launch */
  bool was_coarsened; /* that launch, on a GPU */
  bool is_embedded;   /* the caller shows fault.message itself */
  enum cudaStreamCaptureMode capture_mode;
  unsigned exit_rounds;
  cudaStream_t default_stream, reduction_stream; /* of CUDA Fortran */
};

extern struct process *plrt_process;
extern __thread struct thread *plrt_thread;
struct process *plrt_attach_process(void);
struct thread *plrt_attach_thread(void);

static inline struct process *this_process(void) {
  return __builtin_expect(plrt_process != NULL, 1) ? plrt_process : plrt_attach_process();
}

static inline struct thread *this_thread(void) {
  return __builtin_expect(plrt_thread != NULL, 1) ? plrt_thread : plrt_attach_thread();
}

/* Keeps the shared object that holds `address` loaded until the process ends. */
void plrt_pin(const void *address);

/* For faults that no call can report. Prints the message and ends the process. */
__attribute__((noreturn, format(printf, 1, 2))) void plrt_fatal(const char *format, ...);

/* Zeroed memory for a small record. Running out is fatal. */
void *plrt_new(size_t bytes);
void *plrt_resize(void *record, size_t bytes); /* what it adds is not zeroed */

/* Orders a tree of records that each start with the address which they are known by. */
static inline int plrt_by_address(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)*(const void *const *)left, b = (uintptr_t)*(const void *const *)right;
  return (a > b) - (a < b);
}

#pragma GCC visibility pop

#endif
