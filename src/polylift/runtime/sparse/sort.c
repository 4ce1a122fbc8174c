/* Stable sorts of a tensor's entries.
 *
 * A large tensor is first dealt into buckets that fit the cache, by the high bits of its first
 * coordinate. Threads then sort whole buckets, a level at a time, passing over what is in order.
 */
#include <stdatomic.h>
#include <string.h>

#include "sparse.h"

enum {
  RANK_BITS = 6,
  FEW = 1 << RANK_BITS,
  DIGIT_BITS = 11,
  BUCKET_ENTRIES = 4096,
  ON_STACK = 512
};

struct entry {
  uint64_t key, source;
};

static unsigned bits_of(uint64_t number) { return number ? 64 - __builtin_clzll(number) : 0; }

/* Counts the smaller keys of each, sixteen at a time: quadratic, but no branch is mispredicted. */
static void sort_by_rank(struct entry *entries, struct entry *spare, int count, uint64_t least) {
  typedef int32_t lanes __attribute__((vector_size(64)));
  union {
    lanes vectors[FEW / 16];
    int32_t each[FEW];
  } keys = {0}, ranks;
  for (int n = 0; n < count; n++) keys.each[n] = (entries[n].key - least) << RANK_BITS | n;
  for (int v = 0; v * 16 < count; v++) {
    lanes rank = {0};
    for (int n = 0; n < count; n++) rank -= keys.vectors[v] > keys.each[n];
    ranks.vectors[v] = rank;
  }
  for (int n = 0; n < count; n++) spare[ranks.each[n]] = entries[n];
}

static void sort_by_digit(const struct entry *from, struct entry *to, int64_t count, uint64_t least,
                          unsigned shift, unsigned bits) {
  int64_t next[1 << DIGIT_BITS], total = 0;
  uint64_t mask = (1 << bits) - 1;
  memset(next, 0, sizeof *next << bits);
  for (int64_t n = 0; n < count; n++) next[(from[n].key - least) >> shift & mask]++;
  for (uint64_t digit = 0; digit <= mask; digit++) {
    total += next[digit];
    next[digit] = total - next[digit];
  }
  for (int64_t n = 0; n < count; n++) to[next[(from[n].key - least) >> shift & mask]++] = from[n];
}

/* Sorts by `keys[source]`, which it leaves in `key`. Returns whether anything moved. */
static bool sort_entries(struct entry *entries, struct entry *spare, int64_t count,
                         const void *keys, unsigned index_bytes) {
  uint64_t least = -1, most = 0;
  bool falls = false;
  SCALAR_FOR (int64_t n = 0; n < count; n++) {
    uint64_t key = entries[n].key = sparse_index(keys, index_bytes, entries[n].source);
    falls |= key < most;
    least = key < least ? key : least;
    most = key > most ? key : most;
  }
  if (!falls) return false;
  unsigned bits = bits_of(most - least);
  struct entry *from = entries, *to = spare;
  if (count <= FEW && bits + RANK_BITS < 32) {
    sort_by_rank(entries, from = spare, count, least);
  } else {
    unsigned widest = bits_of(count) < DIGIT_BITS ? bits_of(count) + 1 : DIGIT_BITS;
    unsigned passes = (bits + widest - 1) / widest, digit = (bits + passes - 1) / passes;
    for (unsigned shift = 0; shift < bits; shift += digit) {
      struct entry *filled = to;
      sort_by_digit(from, to, count, least, shift, digit);
      to = from, from = filled;
    }
  }
  if (from != entries) memcpy(entries, from, count * sizeof *entries);
  return true;
}

/* Reorders an array in place, by way of `spare`, which has room for elements of 16 bytes. */
static __attribute__((noinline)) void permute(char *array, unsigned bytes,
                                              const struct entry *entries, void *spare,
                                              int64_t count) {
  SCALAR_FOR (int64_t n = 0; n < count; n++) sparse_move(spare, n, array, entries[n].source, bytes);
  memcpy(array, spare, count * bytes);
}

int32_t __polylift_sparse_sort(void *keys, void *values, int64_t count, int32_t index_bytes,
                               int32_t value_bytes) {
  struct entry local[2 * ON_STACK], *entries = local;
  if (count > ON_STACK && !(entries = __polylift_sparse_allocate(count, 2 * sizeof *entries, 0)))
    return SPARSE_OUT_OF_MEMORY;
  SCALAR_FOR (int64_t n = 0; n < count; n++) entries[n].source = n;
  if (sort_entries(entries, entries + count, count, keys, index_bytes)) {
    SCALAR_FOR (int64_t n = 0; n < count; n++)
      sparse_set_index(keys, index_bytes, n, entries[n].key);
    if (value_bytes) permute(values, value_bytes, entries, entries + count, count);
  }
  if (entries != local) __polylift_sparse_release(entries);
  return SPARSE_DONE;
}

struct sorting {
  const struct sparse_entries *from;
  struct sparse_entries *to;
  int64_t items, buckets, *cursors; /* a row of `buckets` for each item; null if none is dealt */
  unsigned shift, depth;            /* the levels from `depth` on are in order throughout */
  _Atomic uint64_t falling;         /* a bit for each level */
  _Atomic bool failed;
};

static int64_t share(const struct sorting *job, int64_t item) {
  return sparse_share(job->from->count, item, job->items);
}

static unsigned column_bytes(const struct sparse_entries *list, unsigned column) {
  return column < list->levels ? list->index_bytes : list->value_bytes;
}

static void find_falls(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  struct sorting *job = context;
  int64_t first = share(job, item), end = share(job, end_item);
  for (unsigned level = 0, bytes = job->from->index_bytes; level < job->from->levels; level++) {
    const void *column = job->from->columns[level];
    int64_t n = first ? first : 1;
    while (n < end && sparse_index(column, bytes, n - 1) <= sparse_index(column, bytes, n)) n++;
    if (n < end) job->falling |= (uint64_t)1 << level;
  }
}

static void count_buckets(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  const struct sorting *job = context;
  const void *keys = job->from->columns[0];
  for (unsigned bytes = job->from->index_bytes, shift = job->shift; item < end_item; item++) {
    int64_t *counts = job->cursors + item * job->buckets, end = share(job, item + 1);
    SCALAR_FOR (int64_t n = share(job, item); n < end; n++)
      counts[sparse_index(keys, bytes, n) >> shift]++;
  }
}

/* A column at a time, so that the lines being filled stay in the cache. */
static void deal(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  const struct sorting *job = context;
  const void *keys = job->from->columns[0];
  for (unsigned key_bytes = job->from->index_bytes, shift = job->shift; item < end_item; item++) {
    for (unsigned column = 0; column <= job->from->levels; column++) {
      int64_t next[1 << DIGIT_BITS], first = share(job, item), end = share(job, item + 1);
      unsigned bytes = column_bytes(job->from, column);
      char *from = job->from->columns[column], *to = job->to->columns[column];
      if (!job->cursors) {
        memcpy(to + first * bytes, from + first * bytes, (end - first) * bytes);
        continue;
      }
      memcpy(next, job->cursors + item * job->buckets, job->buckets * sizeof *next);
      SCALAR_FOR (int64_t n = first; n < end; n++) {
        int64_t at = next[sparse_index(keys, key_bytes, n) >> shift]++;
        __builtin_prefetch(to + at * bytes + 64, 1);
        sparse_move(to, at, from, n, bytes);
      }
    }
  }
}

static bool sort_levels(const struct sorting *job, unsigned level, int64_t first,
                        struct entry *entries, struct entry *spare, int64_t count) {
  unsigned bytes = job->to->index_bytes;
  char *keys = (char *)job->to->columns[level] + first * bytes;
  bool moved = sort_entries(entries, spare, count, keys, bytes);
  for (int64_t start = 0, end; level + 1 < job->depth && start < count; start = end) {
    for (end = start + 1; end < count && entries[end].key == entries[start].key;) end++;
    if (end - start > 1)
      moved |= sort_levels(job, level + 1, first, entries + start, spare, end - start);
  }
  return moved;
}

/* The first entry from `at` on that starts a bucket. */
static int64_t bucket_start(const struct sorting *job, int64_t at) {
  const struct sparse_entries *list = job->to;
  if (at <= 0 || at >= list->count) return at <= 0 ? 0 : list->count;
  if (!job->cursors) {
    int64_t key = sparse_index(list->columns[0], list->index_bytes, at - 1);
    return sparse_search(job->from->columns[0], list->index_bytes, list->count, key + 1);
  }
  int64_t bucket = sparse_search(job->cursors, 8, job->buckets, at);
  return bucket < job->buckets ? job->cursors[bucket] : list->count;
}

static void sort_buckets(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  struct sorting *job = context;
  struct entry *entries = NULL;
  int64_t room = 0, stop = bucket_start(job, share(job, end_item));
  for (int64_t first = bucket_start(job, share(job, item)), end; first < stop; first = end) {
    end = bucket_start(job, stop - first > ON_STACK ? first + ON_STACK : stop);
    int64_t count = end - first;
    if (count > room) {
      __polylift_sparse_release(entries);
      if (!(entries =
                __polylift_sparse_allocate(room = count + count / 4, 2 * sizeof *entries, 0))) {
        job->failed = true;
        return;
      }
    }
    SCALAR_FOR (int64_t n = 0; n < count; n++) entries[n].source = n;
    if (!sort_levels(job, 0, first, entries, entries + count, count)) continue;
    for (unsigned column = job->cursors ? 0 : 1; column <= job->to->levels; column++) {
      unsigned bytes = column_bytes(job->to, column);
      permute((char *)job->to->columns[column] + first * bytes, bytes, entries, entries + count,
              count);
    }
  }
  __polylift_sparse_release(entries);
}

static bool plan_buckets(struct sorting *job, int64_t first_size) {
  unsigned wanted = bits_of(job->from->count / BUCKET_ENTRIES), bits = bits_of(first_size - 1);
  if (wanted > DIGIT_BITS) wanted = DIGIT_BITS;
  job->shift = bits > wanted ? bits - wanted : 0;
  job->buckets = ((first_size - 1) >> job->shift) + 1;
  if (!(job->cursors = __polylift_sparse_allocate(job->items * job->buckets, 8, 1))) return false;
  __polylift_sparse_run(count_buckets, job, job->items);
  for (int64_t bucket = 0, total = 0; bucket < job->buckets; bucket++) {
    SCALAR_FOR (int64_t item = 0; item < job->items; item++) {
      int64_t *cursor = &job->cursors[item * job->buckets + bucket];
      total += *cursor;
      *cursor = total - *cursor;
    }
  }
  return true;
}

int32_t __polylift_sparse_sort_all(struct sparse_entries *list, int64_t first_size) {
  struct sparse_entries from = *list;
  struct sorting job = {.from = &from, .to = list, .items = __polylift_sparse_items(from.count, 4)};
  __polylift_sparse_run(find_falls, &job, job.items);
  if (!(job.depth = bits_of(job.falling))) return SPARSE_DONE;
  list->owned = true;
  for (unsigned column = 0; column <= from.levels; column++) {
    list->columns[column] = __polylift_sparse_allocate(from.count, column_bytes(list, column), 0);
    if (!list->columns[column]) job.failed = true;
  }
  if (job.failed || (job.falling & 1 && !plan_buckets(&job, first_size)))
    return SPARSE_OUT_OF_MEMORY;
  __polylift_sparse_run(deal, &job, job.items);
  __polylift_sparse_run(sort_buckets, &job, job.items);
  __polylift_sparse_release(job.cursors);
  return job.failed ? SPARSE_OUT_OF_MEMORY : SPARSE_DONE;
}
