/* Builds a tensor's levels from a list of entries, and lists the entries again.
 *
 * Once the entries are sorted, a first pass finds for each how many levels it shares with the one
 * before. That gives every level's count, and where each thread's part of it starts. A second pass
 * fills the arrays in.
 */
#include <string.h>

#include "sparse.h"

enum { CHUNK = 512, DEPTHS = SPARSE_MOST_LEVELS + 2 };

struct packing {
  struct sparse_entries list;
  struct sparse_tensor *result;
  uint64_t kinds;
  enum sparse_value_type value_type;
  int64_t items;
  /* How many leading coordinates tell an entry from the one before: 0 for the first entry, and
   * one more than there are levels for a repeat. */
  uint8_t *depths;
  int64_t (*before)[DEPTHS]; /* [item][d]: the entries of earlier items with a depth up to d */
};

static int64_t share(const struct packing *job, int64_t item) {
  return sparse_share(job->list.count, item, job->items);
}

#define DEFINE_DIFFER(name, type)                                                                  \
  static void name(const type *column, int64_t first, int64_t end, uint8_t depth,                  \
                   uint8_t *restrict depths) {                                                     \
    INTERLEAVED_FOR(1)(int64_t n = first; n < end; n++) {                                          \
      uint8_t here = column[n] != column[n - 1] ? depth : 255;                                     \
      depths[n] = here < depths[n] ? here : depths[n];                                             \
    }                                                                                              \
  }
DEFINE_DIFFER(differ_narrow, int32_t)
DEFINE_DIFFER(differ_wide, int64_t)

static void find_depths(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  const struct packing *job = context;
  const struct sparse_entries *list = &job->list;
  uint8_t *depths = job->depths;
  for (; item < end_item; item++) {
    int64_t first = share(job, item), end = share(job, item + 1);
    memset(depths + first, list->levels + 1, end - first);
    if (!first && end) depths[0] = 0;
    for (unsigned level = 0; level < list->levels; level++) {
      if (list->index_bytes == 4)
        differ_narrow(list->columns[level], first + !first, end, level + 1, depths);
      else differ_wide(list->columns[level], first + !first, end, level + 1, depths);
    }
    for (uint8_t depth = 0; depth <= list->levels; depth++) {
      int64_t total = 0;
      INTERLEAVED_FOR(1)(int64_t n = first; n < end; n++) total += depths[n] <= depth;
      job->before[item + 1][depth] = total;
    }
  }
}

static void add(enum sparse_value_type type, void *sum, const void *term) {
#define ADD(type, n) (((type *)sum)[n] += ((const type *)term)[n])
  switch (type) {
  case SPARSE_BOOL: *(uint8_t *)sum |= *(const uint8_t *)term; break;
  case SPARSE_INT8:
  case SPARSE_UINT8: ADD(uint8_t, 0); break;
  case SPARSE_INT16:
  case SPARSE_UINT16: ADD(uint16_t, 0); break;
  case SPARSE_INT32:
  case SPARSE_UINT32: ADD(uint32_t, 0); break;
  case SPARSE_INT64:
  case SPARSE_UINT64: ADD(uint64_t, 0); break;
  case SPARSE_FLOAT32: ADD(float, 0); break;
  case SPARSE_FLOAT64: ADD(double, 0); break;
  case SPARSE_COMPLEX64: ADD(float, 0), ADD(float, 1); break;
  case SPARSE_COMPLEX128: ADD(double, 0), ADD(double, 1); break;
  }
}

/* Moves `at` down a level. It has the positions of the entries from `first - 1` to `first + count`.
 * For a compressed level, `*started` counts the positions before this chunk's. */
static void fill_level(const struct packing *job, unsigned number, int64_t first, int64_t count,
                       int64_t *restrict at, int64_t *started) {
  const struct sparse_level level = job->result->levels[number];
  const void *column = job->list.columns[number];
  const uint8_t *depths = job->depths + first;
  unsigned bytes = job->list.index_bytes, end = sparse_tuple_end(job->kinds, number);
  enum sparse_kind kind = sparse_kind_of(job->kinds, number);
  if (kind == SPARSE_DENSE) {
    SCALAR_FOR (int64_t n = first ? -1 : 0; n < count; n++)
      at[n] = at[n] * level.size + sparse_index(column, bytes, first + n);
    return;
  }
  if (kind == SPARSE_COMPRESSED) {
    int64_t parent = at[-1], next = *started;
    at[-1] = next - 1;
    SCALAR_FOR (int64_t n = 0; n < count; n++) {
      SCALAR_FOR (; parent < at[n];) sparse_set_index(level.positions, bytes, ++parent, next);
      next += depths[n] <= end;
      at[n] = next - 1;
    }
    *started = next;
    int64_t segments = number ? job->result->levels[number - 1].count : 1;
    if (first + count == job->list.count)
      SCALAR_FOR (; parent < segments;) sparse_set_index(level.positions, bytes, ++parent, next);
  }
  if (level.coordinates == column) return;
  SCALAR_FOR (int64_t n = 0; n < count; n++)
    if (at[n] != at[n - 1])
      sparse_set_index(level.coordinates, bytes, at[n], sparse_index(column, bytes, first + n));
}

/* The first of some repeats adds them all, even those in another thread's part. */
static void fill_values(const struct packing *job, int64_t first, int64_t count,
                        const int64_t *at) {
  unsigned bytes = job->list.value_bytes, levels = job->list.levels;
  char *from = job->list.columns[levels], *to = job->result->values;
  if (from == to) return;
  SCALAR_FOR (int64_t n = 0; n < count; n++) {
    if (job->depths[first + n] > levels) continue;
    sparse_move(to, at[n], from, first + n, bytes);
    for (int64_t k = first + n + 1; k < job->list.count && job->depths[k] > levels; k++)
      add(job->value_type, to + at[n] * bytes, from + k * bytes);
  }
}

static void fill(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  const struct packing *job = context;
  int64_t started[SPARSE_MOST_LEVELS], at[1 + CHUNK], end = share(job, end_item);
  SCALAR_FOR (unsigned n = 0; n < job->list.levels; n++)
    started[n] = job->before[item][sparse_tuple_end(job->kinds, n)];
  for (int64_t first = share(job, item); first < end; first += CHUNK) {
    int64_t count = end - first < CHUNK ? end - first : CHUNK;
    memset(at + 1, 0, count * sizeof *at);
    at[0] = first ? 0 : -1;
    for (unsigned n = 0; n < job->list.levels; n++)
      fill_level(job, n, first, count, at + 1, &started[n]);
    fill_values(job, first, count, at + 1);
  }
}

/* A sorted column that has one entry for each position is the array itself. */
static void *array_for(const struct packing *job, unsigned column, int64_t count, bool has_gaps) {
  const struct sparse_entries *list = &job->list;
  if (list->owned && !has_gaps && count == list->count) return list->columns[column];
  unsigned bytes = column < list->levels ? list->index_bytes : list->value_bytes;
  return __polylift_sparse_allocate(count, bytes, has_gaps);
}

static int32_t allocate_levels(const struct packing *job) {
  const int64_t *distinct = job->before[job->items];
  int64_t count = 1;
  bool has_gaps = true; /* some positions may belong to no entry */
  for (unsigned n = 0; n < job->list.levels; n++) {
    struct sparse_level *level = &job->result->levels[n];
    enum sparse_kind kind = sparse_kind_of(job->kinds, n);
    if (kind == SPARSE_DENSE) {
      if (__builtin_mul_overflow(count, level->size, &count) || count == INT64_MAX)
        return SPARSE_OUT_OF_MEMORY;
      has_gaps = true;
    } else if (kind == SPARSE_COMPRESSED) {
      level->positions =
          __polylift_sparse_allocate(count + 1, job->list.index_bytes, !job->list.count);
      if (!level->positions) return SPARSE_OUT_OF_MEMORY;
      count = distinct[sparse_tuple_end(job->kinds, n)];
      if (job->list.index_bytes == 4 && count > INT32_MAX) return SPARSE_NEEDS_WIDE_INDICES;
      has_gaps = false;
    } else if (has_gaps && (distinct[n + 1] > distinct[n] || (count && !level->size))) {
      return SPARSE_NOT_SINGLETON;
    }
    level->count = count;
    if (kind != SPARSE_DENSE && !(level->coordinates = array_for(job, n, count, has_gaps)))
      return SPARSE_OUT_OF_MEMORY;
  }
  job->result->values = array_for(job, job->list.levels, count, has_gaps);
  return job->result->values ? SPARSE_DONE : SPARSE_OUT_OF_MEMORY;
}

static int32_t build(struct packing *job) {
  job->items = __polylift_sparse_items(job->list.count, 4);
  job->depths = __polylift_sparse_allocate(job->list.count, 1, 0);
  job->before = __polylift_sparse_allocate(job->items + 1, sizeof *job->before, 1);
  if (!job->depths || !job->before) return SPARSE_OUT_OF_MEMORY;
  __polylift_sparse_run(find_depths, job, job->items);
  for (int64_t item = 0; item < job->items; item++)
    SCALAR_FOR (unsigned d = 0; d <= job->list.levels; d++)
      job->before[item + 1][d] += job->before[item][d];
  int32_t status = allocate_levels(job);
  if (!status) __polylift_sparse_run(fill, job, job->items);
  return status;
}

int32_t __polylift_sparse_pack(struct sparse_tensor *result, uint64_t kinds, int32_t index_bytes,
                               int32_t value_type, int64_t count, void *const *coordinates,
                               const void *values, int32_t canonical) {
  unsigned levels = sparse_level_count(kinds);
  struct packing job = {.result = result, .kinds = kinds, .value_type = value_type};
  struct sparse_entries *list = &job.list;
  *list = (struct sparse_entries){count, levels, index_bytes, sparse_value_bytes(value_type),
                                  false, {0}};
  SCALAR_FOR (unsigned n = 0; n < levels; n++) {
    list->columns[n] = coordinates[n];
    result->levels[n].positions = result->levels[n].coordinates = NULL;
  }
  list->columns[levels] = (void *)values;
  result->values = NULL;
  int32_t status =
      canonical || !levels ? 0 : __polylift_sparse_sort_all(list, result->levels->size);
  if (!status) status = build(&job);
  for (unsigned n = 0; list->owned && n <= levels; n++)
    if (list->columns[n] != (n < levels ? result->levels[n].coordinates : result->values))
      __polylift_sparse_release(list->columns[n]);
  __polylift_sparse_release(job.depths);
  __polylift_sparse_release(job.before);
  if (status) __polylift_sparse_release_tensor(result, kinds);
  return status;
}

struct expansion {
  const void *positions;
  void *parents;
  int64_t segments, count, items;
  unsigned index_bytes, parent_bytes;
};

static void expand(void *context, uint64_t item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  const struct expansion job = *(struct expansion *)context;
  int64_t n = sparse_share(job.count, item, job.items),
          stop = sparse_share(job.count, end_item, job.items);
  int64_t segment = sparse_search(job.positions, job.index_bytes, job.segments, n + 1) - 1;
  for (; n < stop; segment++) {
    int64_t end = sparse_index(job.positions, job.index_bytes, segment + 1);
    SCALAR_FOR (end = end < stop ? end : stop; n < end; n++)
      sparse_set_index(job.parents, job.parent_bytes, n, segment);
  }
}

void *__polylift_sparse_parents(const void *positions, int64_t segments, int32_t index_bytes,
                                int32_t parent_bytes) {
  int64_t count = sparse_index(positions, index_bytes, segments);
  void *parents = __polylift_sparse_allocate(count, parent_bytes, 0);
  int64_t items = __polylift_sparse_items(count, 4);
  struct expansion job = {positions, parents, segments, count, items, index_bytes, parent_bytes};
  if (parents) __polylift_sparse_run(expand, &job, items);
  return parents;
}
