/* The thread pool: runs a range of items, with the calling thread taking part. */
#ifndef POLYLIFT_POOL_H
#define POLYLIFT_POOL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct job {
  void (*run)(void *context, uint64_t first, uint64_t end);
  void *context;
  uintptr_t kind; /* the address of its code: jobs of one kind tend to take as long an item */
  uint64_t items;
  uint64_t item_cycles; /* a rough cost, or 0 if it is unknown and may be uneven */
  uint64_t row;         /* chunks are whole rows of this many items where possible; 0 for none */
  bool ordered;         /* one item at a time, in index order */
  void (*finish)(void); /* if not null, each thread calls it after its last chunk */
};

/* Units [first, end) that nobody has claimed, packed as first << 32 | end. Neighbouring cache
 * lines are prefetched in pairs, hence 128. */
struct share {
  _Alignas(128) _Atomic uint64_t range;
  bool staffed; /* its worker is alive; guarded by the pool's lock */
};

enum { HISTORY_SIZE = 61 };

struct history {
  uintptr_t kind;
  uint64_t items, nanoseconds;
};

struct pool {
  /* Read by workers that may be late for a job, so they decide only where to look and how much
   * to take. */
  _Alignas(128) _Atomic uint32_t epoch; /* a futex, which counts jobs */
  _Atomic uint32_t share_count, row_units, chunk_shift, least_chunk;

  /* Stable for whoever holds a claimed unit. */
  struct job job;
  uint64_t first_item, unit_items;

  struct share in_order;
  _Alignas(128) _Atomic uint32_t unfinished; /* a futex, which counts units */
  _Atomic bool caller_asleep;
  _Atomic uint32_t sleepers;

  _Alignas(128) pthread_mutex_t lock; /* held for the length of a job */
  struct history history[HISTORY_SIZE];
  _Atomic unsigned size;              /* 0 until it is first needed */
  _Atomic bool crowded;               /* there are more threads than cores */
  unsigned vacancies;                 /* shares whose worker has retired */
  struct share *shares; /* one a thread, the caller's first; null until the workers start */
};

/* The number of threads that run a job, the caller included. */
unsigned plrt_pool_size(void);

/* Returns when every item has run. `job->run` must not start another job. */
void plrt_pool_run(const struct job *job);

/* The same, but returns false at once, with nothing run, if the pool is busy or of no use. */
bool plrt_pool_try_run(const struct job *job);

#pragma GCC visibility pop

#endif
