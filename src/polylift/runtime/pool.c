/* Spreads a job over the threads.
 *
 * A job's items are grouped into units, and the units are cut into one contiguous share a thread.
 * A thread takes shrinking chunks from the front of its own share, so that repeated launches find
 * their data in the same core's cache, and then from the back of the others'.
 *
 * Claiming a chunk is one compare-and-swap, and a thread reads the job only while it holds a claim
 * that it has not yet counted as finished. So the caller waits for units, never for threads: one
 * that wakes late finds empty shares, or the next job's, and either is harmless.
 *
 * A worker that has had nothing to do for a while retires, and the next job replaces it. Otherwise
 * a program whose threads all end by pthread_exit would never end.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "machine.h"
#include "state.h"

enum {
  MAX_THREADS = 4096,
  MAX_UNITS = INT32_MAX,
  /* Less work than this does not repay the cache misses of handing it to another thread. */
  CYCLES_PER_THREAD = 6000,
  CHUNK_NANOSECONDS = 1000, /* a contended claim takes about a tenth of this */
  UNITS_PER_THREAD = 16, /* enough to even out the threads' finishing times */
  FUSED_ITEMS = 8,
  /* Waiting spins, then offers the core to others between looks, then sleeps. */
  SPIN_NANOSECONDS = 20000,
  AWAKE_NANOSECONDS = 300000,
  IDLE_SECONDS = 1,
};

#define RELAXED(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define SET_RELAXED(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

static void futex(_Atomic uint32_t *word, int operation, uint32_t value) {
  syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

struct patience {
  unsigned looks;
  uint64_t since;
};

/* Passes a moment, or returns false when it is time to sleep instead. */
static bool stay_awake(struct pool *pool, struct patience *patience) {
  relax();
  if (++patience->looks % 32) return true;
  uint64_t now = nanoseconds();
  if (!patience->since) patience->since = now;
  bool crowded = RELAXED(pool->crowded);
  if (crowded || now - patience->since > SPIN_NANOSECONDS) sched_yield();
  return now - patience->since < (crowded ? SPIN_NANOSECONDS : AWAKE_NANOSECONDS);
}

/* Moves a cut down to the start of a row or, within a row, of a group of items that fuse. */
static uint32_t align_cut(struct pool *pool, uint32_t cut, uint32_t chunk) {
  uint32_t row = RELAXED(pool->row_units), column = row ? cut % row : cut;
  if (row && chunk >= row) return cut - column;
  return chunk >= FUSED_ITEMS ? cut - column % FUSED_ITEMS : cut;
}

enum claim { FROM_FRONT, FROM_BACK, SINGLY };

/* Runs chunks of a share until it is empty, and returns how many units they held. */
static uint32_t drain(struct pool *pool, struct share *share, enum claim claim) {
  uint32_t done = 0;
  for (uint64_t range = RELAXED(share->range); range >> 32 != (uint32_t)range;) {
    uint32_t first = range >> 32, end = (uint32_t)range;
    uint32_t chunk = 1;
    if (claim != SINGLY)
      chunk = larger(larger((end - first) >> RELAXED(pool->chunk_shift), 1),
                     RELAXED(pool->least_chunk));
    uint64_t rest;
    if (end - first < 2 * chunk) {
      rest = 0;
    } else if (claim == FROM_BACK) {
      first = larger(first, align_cut(pool, end - chunk, chunk));
      rest = range >> 32 << 32 | first;
    } else {
      end = align_cut(pool, first + chunk, chunk);
      rest = (uint64_t)end << 32 | (uint32_t)range;
    }
    if (!atomic_compare_exchange_weak(&share->range, &range, rest)) continue;
    pool->job.run(pool->job.context, pool->first_item + first * pool->unit_items,
                  smaller(pool->first_item + end * pool->unit_items, pool->job.items));
    done += end - first;
    range = RELAXED(share->range);
  }
  return done;
}

static void take_part(struct pool *pool, unsigned self) {
  uint32_t count = RELAXED(pool->share_count), done = 0;
  if (!count) done = drain(pool, &pool->in_order, SINGLY);
  for (unsigned i = 0; self < count && i < count; i++)
    done += drain(pool, &pool->shares[(self + i) % count], i ? FROM_BACK : FROM_FRONT);
  if (done && pool->job.finish) pool->job.finish();
  if (done && atomic_fetch_sub(&pool->unfinished, done) == done && pool->caller_asleep)
    futex(&pool->unfinished, FUTEX_WAKE_PRIVATE, 1);
}

/* Returns false if no job came for a long time. */
static bool wait_for_job(struct pool *pool, uint32_t seen) {
  struct patience patience = {0};
  while (pool->epoch == seen) {
    if (stay_awake(pool, &patience)) continue;
    pool->sleepers++;
    bool idle = syscall(SYS_futex, &pool->epoch, FUTEX_WAIT_PRIVATE, seen,
                        &(struct timespec){.tv_sec = IDLE_SECONDS}, NULL, 0) &&
                errno == ETIMEDOUT;
    /* Waking spreads as a tree, so that the caller pays for only its root. */
    if (--pool->sleepers && pool->unfinished) futex(&pool->epoch, FUTEX_WAKE_PRIVATE, 4);
    if (idle) return false;
  }
  return true;
}

static bool retire(struct pool *pool, unsigned self, uint32_t seen) {
  if (pthread_mutex_trylock(&pool->lock)) return false;
  bool idle = pool->epoch == seen;
  pool->shares[self].staffed = !idle;
  pool->vacancies += idle;
  pthread_mutex_unlock(&pool->lock);
  return idle;
}

static void *work(void *number) {
  struct pool *pool = &this_process()->pool;
  unsigned self = this_thread()->worker = (uintptr_t)number;
  pthread_setname_np(pthread_self(), "polylift");
  for (;;) {
    uint32_t epoch = pool->epoch;
    take_part(pool, self);
    if (!wait_for_job(pool, epoch) && retire(pool, self, epoch)) return NULL;
  }
}

/* If a worker cannot be started, the others take its share. */
static void start_workers(struct pool *pool) {
  unsigned size = pool->size;
  if (!pool->shares) {
    pool->shares = aligned_alloc(_Alignof(struct share), size * sizeof *pool->shares);
    if (!pool->shares) plrt_fatal("out of memory");
    memset(pool->shares, 0, size * sizeof *pool->shares);
  }
  pool->vacancies = 0;

  cpu_set_t cores;
  pool->crowded = size > plrt_usable_cores(&cores);

  /* The program's own threads handle its signals; a worker takes only the faults it causes. */
  sigset_t blocked, previous;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  for (uintptr_t number = 1; number < size; number++) {
    pthread_t thread;
    if (pool->shares[number].staffed) continue;
    if (pthread_create(&thread, NULL, work, (void *)number)) break;
    pool->shares[number].staffed = true;
    if (CPU_COUNT(&cores)) pthread_setaffinity_np(thread, sizeof cores, &cores);
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

unsigned plrt_pool_size(void) {
  struct pool *pool = &this_process()->pool;
  unsigned unset = 0;
  if (RELAXED(pool->size)) return RELAXED(pool->size);

  const char *text = getenv("POLYLIFT_NUM_THREADS");
  long size;
  if (text && *text) {
    char *end;
    size = strtol(text, &end, 10);
    if (*end || size < 1 || size > MAX_THREADS)
      plrt_fatal("POLYLIFT_NUM_THREADS is '%s'; it must be a number from 1 to %d", text,
                 MAX_THREADS);
  } else {
    size = smaller(plrt_share_of_cores(), MAX_THREADS);
  }
  atomic_compare_exchange_strong(&pool->size, &unset, (unsigned)size);
  return pool->size;
}

static unsigned threads_for(const struct job *job) {
  uint64_t useful = job->items;
  if (job->item_cycles && !job->ordered)
    useful = smaller(useful, saturating_product(job->items, job->item_cycles) / CYCLES_PER_THREAD);
  return useful < 2 ? 1 : smaller(useful, plrt_pool_size());
}

/* Whole rows or whole groups of items, if that leaves enough units. A unit divides the row. */
static uint64_t unit_for(const struct job *job, unsigned threads) {
  uint64_t most = job->ordered ? 1 : job->items / (threads * UNITS_PER_THREAD);
  if (job->row && job->row <= most) return job->row;
  return job->row % FUSED_ITEMS == 0 && most >= FUSED_ITEMS ? FUSED_ITEMS : 1;
}

/* The fewest units worth claiming, going by the last job of this kind. That may have been quite
 * different, so at worst a share still has two chunks. */
static uint32_t least_chunk(const struct history *last, const struct job *job, uint32_t units,
                            unsigned threads) {
  if (!last->items || last->kind != job->kind) return 1;
  uint64_t expected = saturating_product(last->nanoseconds, job->items) / last->items;
  return larger(units / threads / larger(expected / CHUNK_NANOSECONDS, 2), 1);
}

static void publish(struct pool *pool, uint32_t units, unsigned threads) {
  const struct job *job = &pool->job;
  bool has_rows = job->row && job->row / pool->unit_items <= units;
  SET_RELAXED(pool->row_units, has_rows ? larger(job->row / pool->unit_items, 1) : 0);
  SET_RELAXED(pool->chunk_shift, job->item_cycles ? 1 : 2);
  SET_RELAXED(pool->share_count, job->ordered ? 0 : threads);
  SET_RELAXED(pool->unfinished, units);
  if (job->ordered) atomic_store_explicit(&pool->in_order.range, units, memory_order_release);
  uint64_t first = 0;
  for (uint64_t i = 1; !job->ordered && i <= threads; i++) {
    uint32_t end = units;
    if (i < threads) end = larger(first, align_cut(pool, units * i / threads, units / threads / 4));
    atomic_store_explicit(&pool->shares[i - 1].range, first << 32 | end, memory_order_release);
    first = end;
  }
  pool->epoch++;
  if (pool->sleepers) futex(&pool->epoch, FUTEX_WAKE_PRIVATE, job->ordered ? INT_MAX : 2);
}

static void wait_for_units(struct pool *pool) {
  struct patience patience = {0};
  for (uint32_t unfinished; (unfinished = pool->unfinished);) {
    if (stay_awake(pool, &patience)) continue;
    pool->caller_asleep = true;
    futex(&pool->unfinished, FUTEX_WAIT_PRIVATE, unfinished);
    pool->caller_asleep = false;
  }
}

static void run_and_unlock(struct pool *pool, const struct job *job, unsigned threads) {
  if (!pool->shares || pool->vacancies) start_workers(pool);
  pool->job = *job;
  pool->unit_items = unit_for(job, threads);
  struct history *last = &pool->history[job->kind / 16 % HISTORY_SIZE];
  uint64_t start = nanoseconds();
  for (pool->first_item = 0; pool->first_item < job->items;) {
    uint64_t units = smaller((job->items - pool->first_item - 1) / pool->unit_items + 1, MAX_UNITS);
    SET_RELAXED(pool->least_chunk, least_chunk(last, job, units, threads));
    publish(pool, units, threads);
    take_part(pool, 0);
    wait_for_units(pool);
    pool->first_item += units * pool->unit_items;
  }
  *last = (struct history){job->kind, job->items, nanoseconds() - start};
  pthread_mutex_unlock(&pool->lock);
}

void plrt_pool_run(const struct job *job) {
  unsigned threads = threads_for(job);
  if (threads == 1) {
    uint64_t step = job->ordered ? 1 : job->items;
    for (uint64_t first = 0; first < job->items; first += step)
      job->run(job->context, first, first + step);
    if (job->finish) job->finish();
    return;
  }
  struct pool *pool = &this_process()->pool;
  pthread_mutex_lock(&pool->lock);
  run_and_unlock(pool, job, threads);
}

bool plrt_pool_try_run(const struct job *job) {
  struct pool *pool = &this_process()->pool;
  unsigned threads = threads_for(job);
  if (threads == 1 || pthread_mutex_trylock(&pool->lock)) return false;
  run_and_unlock(pool, job, threads);
  return true;
}
