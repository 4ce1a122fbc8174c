/* What compiled sparse kernels call. sparsifier/formats.py says how a tensor is stored. */
#ifndef POLYLIFT_SPARSE_H
#define POLYLIFT_SPARSE_H

#include <stdbool.h>
#include <stdint.h>

enum { SPARSE_MOST_LEVELS = 32 };

/* A format's `kinds` has two bits a level, the first level lowest, and zeros after the last. */
enum sparse_kind { SPARSE_DENSE = 1, SPARSE_COMPRESSED, SPARSE_SINGLETON };

enum sparse_value_type {
  SPARSE_BOOL,
  SPARSE_INT8, SPARSE_INT16, SPARSE_INT32, SPARSE_INT64,
  SPARSE_UINT8, SPARSE_UINT16, SPARSE_UINT32, SPARSE_UINT64,
  SPARSE_FLOAT32, SPARSE_FLOAT64, SPARSE_COMPLEX64, SPARSE_COMPLEX128,
};

enum sparse_status {
  SPARSE_DONE,
  SPARSE_BAD_INDEX,          /* a position or a coordinate is out of range, or positions fall */
  SPARSE_NOT_CANONICAL,      /* coordinates are out of order, or repeat */
  SPARSE_OUT_OF_MEMORY,
  SPARSE_NEEDS_WIDE_INDICES, /* the result has too many entries for 32-bit positions */
  SPARSE_NOT_SINGLETON,      /* a singleton level would need two coordinates under one position */
  SPARSE_DEVICE_FAILED,
};

/* Indices are signed, of 4 or 8 bytes. An array that the level's kind lacks is null. */
struct sparse_level {
  int64_t size;
  void *positions, *coordinates;
  int64_t count; /* of its positions: for a dense level, the count above it times its size */
};

struct sparse_tensor {
  void *values; /* as many as the last level has positions, or one if there is no level */
  struct sparse_level levels[];
};

static inline enum sparse_kind sparse_kind_of(uint64_t kinds, unsigned level) {
  return level < SPARSE_MOST_LEVELS ? kinds >> 2 * level & 3 : 0;
}

static inline unsigned sparse_level_count(uint64_t kinds) {
  return kinds ? (65 - __builtin_clzll(kinds)) / 2 : 0;
}

static inline unsigned sparse_value_bytes(enum sparse_value_type type) {
  return (const uint8_t[]){1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16}[type];
}

static inline int64_t sparse_index(const void *array, unsigned index_bytes, int64_t at) {
  return index_bytes == 4 ? ((const int32_t *)array)[at] : ((const int64_t *)array)[at];
}

static inline void sparse_set_index(void *array, unsigned index_bytes, int64_t at, int64_t index) {
  if (index_bytes == 4) ((int32_t *)array)[at] = (int32_t)index;
  else ((int64_t *)array)[at] = index;
}

/* The end of the tuple that starts at `level`: only a compressed level's takes in singletons. */
static inline unsigned sparse_tuple_end(uint64_t kinds, unsigned level) {
  bool compressed = sparse_kind_of(kinds, level++) == SPARSE_COMPRESSED;
  while (compressed && sparse_kind_of(kinds, level) == SPARSE_SINGLETON) level++;
  return level;
}

/* The first of `count` rising indices that is at least `wanted`, or `count`. */
static inline int64_t sparse_search(const void *array, unsigned index_bytes, int64_t count,
                                    int64_t wanted) {
  int64_t low = 0;
  while (low < count) {
    int64_t middle = low + (count - low) / 2;
    if (sparse_index(array, index_bytes, middle) < wanted) low = middle + 1;
    else count = middle;
  }
  return low;
}

/* Where an item's equal share of `count` things starts. */
static inline int64_t sparse_share(int64_t count, int64_t item, int64_t items) {
  return count / items * item + count % items * item / items;
}

static inline void sparse_move(void *to, int64_t at, const void *from, int64_t source,
                               unsigned bytes) {
#define SPARSE_MOVE(n) __builtin_memcpy((char *)to + at * n, (const char *)from + source * n, n)
  if (bytes == 4) SPARSE_MOVE(4);
  else if (bytes == 8) SPARSE_MOVE(8);
  else if (bytes == 16) SPARSE_MOVE(16);
  else if (bytes == 2) SPARSE_MOVE(2);
  else SPARSE_MOVE(1);
}

#ifdef __clang__
#define HINTED_FOR(hint) _Pragma(#hint) for
#else
#define HINTED_FOR(hint) for
#endif
/* For a loop that vectors would not speed up: they would only make a first compilation slower. */
#define SCALAR_FOR HINTED_FOR(clang loop vectorize(disable) interleave(disable) unroll(disable))
#define INTERLEAVED_FOR(count) HINTED_FOR(clang loop interleave_count(count))

/* threads.c */

typedef void sparse_task(void *context, uint64_t first_item, uint64_t end_item, uint64_t worker);

/* How many items to cut about `work` steps into, with at most `per_worker` for each thread. */
int64_t __polylift_sparse_items(int64_t work, int64_t per_worker);

/* Runs the items on the pool; a task must not call it. With one item, the worker is 0. */
void __polylift_sparse_run(sparse_task *task, void *context, int64_t items);

/* Copies on threads. With no `from`, it clears. */
void __polylift_sparse_fill(void *to, const void *from, int64_t bytes);

unsigned __polylift_sparse_workers(void);

/* memory.c */

/* Aligned to 64 bytes, and null only if memory has run out. Releasing null does nothing. */
void *__polylift_sparse_allocate(int64_t count, int64_t element_bytes, int32_t zeroed);
void __polylift_sparse_release(void *array);
void __polylift_sparse_release_tensor(struct sparse_tensor *tensor, uint64_t kinds);

/* check.c */

/* Reads only within the `count`s, which the caller has checked against the arrays' lengths. A
 * bad index is reported in preference to a bad order. */
int32_t __polylift_sparse_check(const struct sparse_tensor *tensor, uint64_t kinds,
                                int32_t index_bytes);

/* pack.c */

/* Builds a tensor, whose levels' sizes are set, from `count` entries. `coordinates` has an array
 * for each level, all in range. Unless the entries are `canonical`, it sorts them and adds those
 * that repeat, in their given order. It only reads its input. A failure leaves nothing allocated. */
int32_t __polylift_sparse_pack(struct sparse_tensor *result, uint64_t kinds, int32_t index_bytes,
                               int32_t value_type, int64_t count, void *const *coordinates,
                               const void *values, int32_t canonical);

/* A new array: for each position of a checked compressed level, the position above it. */
void *__polylift_sparse_parents(const void *positions, int64_t segments, int32_t index_bytes,
                                int32_t parent_bytes);

/* sort.c */

struct sparse_entries {
  int64_t count;
  unsigned levels, index_bytes, value_bytes;
  bool owned;                            /* the columns must be released, even after a failure */
  void *columns[SPARSE_MOST_LEVELS + 1]; /* each level's coordinates, then the values */
};

/* A stable sort on threads, into new columns unless it finds the old ones in order. */
int32_t __polylift_sparse_sort_all(struct sparse_entries *list, int64_t first_size);

/* Sorts keys, which are not negative, with their values. It is stable, runs on the calling thread,
 * and returns a status. */
int32_t __polylift_sparse_sort(void *keys, void *values, int64_t count, int32_t index_bytes,
                               int32_t value_bytes);

#endif
