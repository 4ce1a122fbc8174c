/* How kernels assemble a sparse result. sparsifier/assembly.py knows the first fields' places. */
#ifndef POLYLIFT_SPARSE_ASSEMBLY_H
#define POLYLIFT_SPARSE_ASSEMBLY_H

#include "sparse.h"

enum { SPARSE_SLACK = 64 }; /* entries after an array's capacity, which vectors may overwrite */
enum { SPARSE_REMEMBERED = 256 };

struct sparse_buffer {
  int64_t count, capacity;
  char *values, *coordinates[SPARSE_MOST_LEVELS];
};

/* The last short row that was sorted. On a regular mesh, the next is often the same but shifted. */
struct sparse_sorted_row {
  _Alignas(64) uint32_t before[SPARSE_REMEMBERED], after[SPARSE_REMEMBERED];
  int32_t order[SPARSE_REMEMBERED];
  int64_t count;
};

/* One thread's. `out` numbers its entries on from block to block, so its pointers are biased. */
struct sparse_writer {
  _Alignas(128) struct sparse_buffer out;
  struct sparse_buffer row; /* the last level of a row that has yet to be merged */
  char *sums, *seen;         /* the workspace, by coordinate: all zero between rows */
  int32_t *order;

  struct sparse_assembly *assembly;
  struct sparse_block *blocks; /* the newest first */
  uint32_t *words;
  uint64_t *bitmap;
  int64_t last_length;
  struct sparse_sorted_row last;
};

struct sparse_assembly {
  struct sparse_tensor *result;
  uint64_t kinds;
  int32_t index_bytes, value_type, value_bytes, levels, counted_levels;
  _Atomic int32_t status;
  int64_t items, expected, writer_count;
  struct sparse_chunk *chunks; /* by their first item */
  struct sparse_writer writers[];
};

/* assembly.c */

/* The kernel gives no coordinates for the first `counted_levels`, which are dense. It stores the
 * number of entries under each of their positions instead, after that position's start. */
struct sparse_assembly *__polylift_sparse_begin(struct sparse_tensor *result, uint64_t kinds,
                                                int32_t index_bytes, int32_t value_type,
                                                int32_t counted_levels, int64_t items,
                                                int64_t expected_entries);
struct sparse_writer *__polylift_sparse_open(struct sparse_assembly *assembly, int64_t first_item,
                                             int64_t worker);
void __polylift_sparse_close(struct sparse_writer *writer, int64_t first_item);

/* Makes room for more than `more` entries after `count`, or returns 0. */
int32_t __polylift_sparse_grow(struct sparse_writer *writer, struct sparse_buffer *entries,
                               int64_t count, int64_t more);

/* Ends the assembly, and returns a status. On failure the result holds no arrays. */
int32_t __polylift_sparse_finish(struct sparse_assembly *assembly, int32_t canonical);

/* Gives the result a copy of the source's index arrays, and room for values. Returns a status. */
int32_t __polylift_sparse_copy_pattern(struct sparse_tensor *result,
                                       const struct sparse_tensor *source, uint64_t kinds,
                                       int32_t index_bytes, int32_t value_bytes);

/* rows.c */

/* Whether `sums` and `seen` can be used. They cannot where they would dwarf the work. */
int32_t __polylift_sparse_workspace(struct sparse_writer *writer);

/* Sorts the row's coordinates, and sets `order` to where each was. Returns `count`, or 0. */
int64_t __polylift_sparse_sort_row(struct sparse_writer *writer, int64_t count);

/* Sorts the row's first coordinates, which all differ. */
void __polylift_sparse_sort_keys(struct sparse_writer *writer, int64_t count);

#endif
