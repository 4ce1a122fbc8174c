/* Runs the items of sparse kernels on the pool.
 *
 * For Python, this folder is built into a library of their own, with SPARSE_LIBRARY defined.
 * It asks for the pool only when it first has work enough, so that a first compilation need not
 * wait for the whole runtime to be built.
 */
#include <string.h>

#include "sparse.h"

enum { WORK_PER_ITEM = 8192 }; /* some microseconds: ten times the cost of waking a thread */

#ifdef SPARSE_LIBRARY
void (*__polylift_sparse_find_pool)(void); /* sets the next two, unless it fails */
void (*__polylift_parallel_for)(sparse_task *, void *, uint64_t);
unsigned (*_Atomic __polylift_workers)(void);

unsigned __polylift_sparse_workers(void) {
  if (!__polylift_workers) __polylift_sparse_find_pool();
  return __polylift_workers ? __polylift_workers() : 1;
}
#else
void __polylift_parallel_for(sparse_task *, void *, uint64_t);
unsigned __polylift_workers(void);

unsigned __polylift_sparse_workers(void) { return __polylift_workers(); }
#endif

int64_t __polylift_sparse_items(int64_t work, int64_t per_worker) {
  int64_t items = work / WORK_PER_ITEM, threads = items < 2 ? 1 : __polylift_sparse_workers();
  if (threads == 1) return 1;
  if (items > threads * per_worker) return threads * per_worker;
  return items > threads ? items / threads * threads : items;
}

void __polylift_sparse_run(sparse_task *task, void *context, int64_t items) {
  if (items > 1) __polylift_parallel_for(task, context, items);
  else task(context, 0, items, 0);
}

struct filling {
  char *to;
  const char *from;
  uint64_t bytes, item_bytes;
};

static void fill(void *context, uint64_t first, uint64_t end, uint64_t worker) {
  const struct filling *job = context;
  (void)worker;
  first *= job->item_bytes, end *= job->item_bytes;
  if (end > job->bytes) end = job->bytes;
  if (first < end && job->from) memcpy(job->to + first, job->from + first, end - first);
  else if (first < end) memset(job->to + first, 0, end - first);
}

void __polylift_sparse_fill(void *to, const void *from, int64_t bytes) {
  int64_t items = __polylift_sparse_items(bytes / 16, 4);
  struct filling job = {to, from, bytes, (bytes / items / 64 + 1) * 64};
  __polylift_sparse_run(fill, &job, items);
}
