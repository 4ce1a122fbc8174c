/* Collects the entries that threads append, and joins them into a tensor in the items' order. */
#include <stdlib.h>
#include <string.h>

#include "assembly.h"

enum { LEAST_CAPACITY = 256, PIECE_ENTRIES = 16384 };

struct sparse_block {
  struct sparse_block *older;
  struct sparse_buffer entries; /* from number `count` on */
};

struct sparse_chunk {
  struct sparse_writer *writer;
  int64_t first, end;
};

struct piece {
  const struct sparse_buffer *entries;
  int64_t from, to, count;
};

struct joining {
  const struct sparse_assembly *assembly;
  struct sparse_buffer whole;
  struct piece *pieces;
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

struct sparse_assembly *__polylift_sparse_begin(struct sparse_tensor *result, uint64_t kinds,
                                                int32_t index_bytes, int32_t value_type,
                                                int32_t counted_levels, int64_t items,
                                                int64_t expected_entries) {
  int64_t writers = items > 1 ? __polylift_sparse_workers() : 1, rows = 1;
  size_t head = sizeof(struct sparse_assembly) + writers * sizeof(struct sparse_writer);
  size_t bytes = head + (items * sizeof(struct sparse_chunk) / 128 + 1) * 128;
  for (int level = 0; level < counted_levels; level++) {
    if (__builtin_mul_overflow(rows, result->levels[level].size, &rows)) return NULL;
    result->levels[level].count = rows;
  }
  struct sparse_assembly *a = aligned_alloc(128, bytes);
  if (!a) return NULL;
  memset(a, 0, bytes);
  a->result = result, a->kinds = kinds, a->levels = sparse_level_count(kinds);
  a->index_bytes = index_bytes, a->counted_levels = counted_levels;
  a->value_type = value_type, a->value_bytes = sparse_value_bytes(value_type);
  a->items = items, a->expected = expected_entries, a->writer_count = writers;
  a->chunks = (struct sparse_chunk *)((char *)a + head);
  result->values = NULL;
  for (int level = 0; level < a->levels; level++)
    result->levels[level].positions = result->levels[level].coordinates = NULL;
  void **positions = &result->levels[counted_levels].positions;
  if (!counted_levels || (*positions = __polylift_sparse_allocate(rows + 1, index_bytes, true)))
    return a;
  free(a);
  return NULL;
}

struct sparse_writer *__polylift_sparse_open(struct sparse_assembly *assembly, int64_t first_item,
                                             int64_t worker) {
  struct sparse_writer *writer = &assembly->writers[worker];
  writer->assembly = assembly;
  assembly->chunks[first_item] = (struct sparse_chunk){writer, writer->out.count, 0};
  return writer;
}

void __polylift_sparse_close(struct sparse_writer *writer, int64_t first_item) {
  writer->assembly->chunks[first_item].end = writer->out.count;
}

static bool grow_out(struct sparse_writer *writer, int64_t count, int64_t more) {
  const struct sparse_assembly *a = writer->assembly;
  int64_t capacity = most(most(2 * more, count), a->expected / a->writer_count + LEAST_CAPACITY);
  int64_t length = (capacity + SPARSE_SLACK) / 16 * 16 + 16;
  int64_t entry_bytes = a->value_bytes + (a->levels - a->counted_levels) * a->index_bytes;
  struct sparse_block *block =
      __polylift_sparse_allocate(length + sizeof *block, entry_bytes, false);
  if (!block) return false;
  uintptr_t next = (uintptr_t)(block + 1);
  writer->out.values = (char *)(next - count * a->value_bytes);
  next += length * a->value_bytes;
  for (int level = a->counted_levels; level < a->levels; level++, next += length * a->index_bytes)
    writer->out.coordinates[level] = (char *)(next - count * a->index_bytes);
  writer->out.count = count, writer->out.capacity = count + capacity;
  *block = (struct sparse_block){writer->blocks, writer->out};
  writer->blocks = block;
  return true;
}

static bool grow_row(struct sparse_writer *writer, int64_t count, int64_t more) {
  const struct sparse_assembly *a = writer->assembly;
  int64_t capacity = (2 * (count + more) / LEAST_CAPACITY + 1) * LEAST_CAPACITY;
  int64_t length = capacity + SPARSE_SLACK;
  char **keys = &writer->row.coordinates[a->levels - 1];
  char *start = __polylift_sparse_allocate(length, 8 + a->index_bytes + a->value_bytes, false);
  if (!start) return false;
  char *new_keys = start + 8 * length, *new_values = new_keys + length * a->index_bytes;
  if (count) memcpy(new_keys, *keys, count * a->index_bytes);
  if (count) memcpy(new_values, writer->row.values, count * a->value_bytes);
  __polylift_sparse_release(writer->words);
  writer->words = (uint32_t *)start, writer->order = (int32_t *)start + length;
  *keys = new_keys, writer->row.values = new_values, writer->row.capacity = capacity;
  return true;
}

int32_t __polylift_sparse_grow(struct sparse_writer *writer, struct sparse_buffer *entries,
                               int64_t count, int64_t more) {
  bool may = !writer->assembly->status && more < INT64_MAX / 8;
  if (may && (entries == &writer->out ? grow_out : grow_row)(writer, count, more)) return true;
  writer->assembly->status = SPARSE_OUT_OF_MEMORY;
  return false;
}

/* Lists the pieces if there is a list, and returns their number. */
static int64_t cut_pieces(const struct sparse_assembly *a, struct piece *pieces, int64_t *total) {
  int64_t count = 0;
  *total = 0;
  for (const struct sparse_chunk *chunk = a->chunks; chunk < a->chunks + a->items; chunk++) {
    for (int64_t from = chunk->first, end; from < chunk->end; from = end, count++) {
      const struct sparse_block *block = chunk->writer->blocks;
      end = least(chunk->end, from + PIECE_ENTRIES);
      for (; block->entries.count > from; block = block->older)
        end = least(end, block->entries.count);
      if (pieces) pieces[count] = (struct piece){&block->entries, from, *total, end - from};
      *total += end - from;
    }
  }
  return count;
}

static void sum_positions(const struct sparse_assembly *a) {
  const struct sparse_level *level = &a->result->levels[a->counted_levels];
  int64_t rows = level[-1].count, total = 0;
  int32_t *narrow = level->positions;
  int64_t *wide = level->positions;
  if (a->index_bytes == 4)
    for (int64_t row = 1; row <= rows; row++) narrow[row] = total += narrow[row];
  else
    for (int64_t row = 1; row <= rows; row++) wide[row] = total += wide[row];
}

static void copy(char *to, const char *from, const struct piece *piece, int64_t bytes) {
  memcpy(to + piece->to * bytes, from + piece->from * bytes, piece->count * bytes);
}

static void join(void *context, uint64_t first, uint64_t end, uint64_t worker) {
  const struct joining *joining = context;
  const struct sparse_assembly *a = joining->assembly;
  (void)worker;
  if (!first && a->counted_levels) sum_positions(a);
  for (const struct piece *p = joining->pieces + first; p < joining->pieces + end; p++) {
    copy(joining->whole.values, p->entries->values, p, a->value_bytes);
    for (int level = a->counted_levels; level < a->levels; level++)
      copy(joining->whole.coordinates[level], p->entries->coordinates[level], p, a->index_bytes);
  }
}

static int32_t join_entries(const struct sparse_assembly *a, struct joining *joining) {
  struct sparse_buffer *whole = &joining->whole;
  int64_t count = cut_pieces(a, NULL, &whole->count);
  if (a->index_bytes == 4 && whole->count > INT32_MAX) return SPARSE_NEEDS_WIDE_INDICES;
  bool made = (joining->pieces = __polylift_sparse_allocate(count, sizeof(struct piece), false)) &&
              (whole->values = __polylift_sparse_allocate(whole->count, a->value_bytes, false));
  for (int level = a->counted_levels; made && level < a->levels; level++)
    made = (whole->coordinates[level] =
                __polylift_sparse_allocate(whole->count, a->index_bytes, false));
  if (!made) return SPARSE_OUT_OF_MEMORY;
  cut_pieces(a, joining->pieces, &whole->count);
  if (a->items > 1) __polylift_sparse_run(join, joining, count);
  else join(joining, 0, count, 0);
  return SPARSE_DONE;
}

/* Whether the entries' arrays are the tensor's as they stand. */
static bool is_list(const struct sparse_assembly *a) {
  for (int level = a->counted_levels + 1; level < a->levels; level++)
    if (sparse_kind_of(a->kinds, level) != SPARSE_SINGLETON) return false;
  return sparse_kind_of(a->kinds, a->counted_levels) == SPARSE_COMPRESSED;
}

static int32_t adopt(const struct sparse_assembly *a, struct sparse_buffer *whole) {
  struct sparse_level *levels = a->result->levels;
  if (!a->counted_levels) {
    if (!(levels->positions = __polylift_sparse_allocate(2, a->index_bytes, true)))
      return SPARSE_OUT_OF_MEMORY;
    sparse_set_index(levels->positions, a->index_bytes, 1, whole->count);
  }
  for (int level = a->counted_levels; level < a->levels; level++)
    levels[level].coordinates = whole->coordinates[level], levels[level].count = whole->count;
  a->result->values = whole->values;
  *whole = (struct sparse_buffer){0};
  return SPARSE_DONE;
}

static void release_writer(struct sparse_writer *writer) {
  for (struct sparse_block *block = writer->blocks, *older; block; block = older) {
    older = block->older;
    __polylift_sparse_release(block);
  }
  __polylift_sparse_release(writer->words);
  __polylift_sparse_release(writer->sums);
}

int32_t __polylift_sparse_finish(struct sparse_assembly *a, int32_t canonical) {
  struct joining joining = {.assembly = a};
  struct sparse_buffer *whole = &joining.whole;
  int32_t status = a->status ? a->status : join_entries(a, &joining);
  __polylift_sparse_release(joining.pieces);
  for (int64_t n = 0; n < a->writer_count; n++) release_writer(&a->writers[n]);
  if (!status && canonical && is_list(a))
    status = adopt(a, whole);
  else if (!status)
    status = __polylift_sparse_pack(a->result, a->kinds, a->index_bytes, a->value_type,
                                    whole->count, (void *const *)whole->coordinates, whole->values,
                                    canonical);
  if (status && a->counted_levels) __polylift_sparse_release_tensor(a->result, a->kinds);
  __polylift_sparse_release(whole->values);
  for (int level = 0; level < a->levels; level++)
    __polylift_sparse_release(whole->coordinates[level]);
  free(a);
  return status;
}

static bool duplicate(void **copy, const void *array, int64_t count, int32_t bytes) {
  if ((*copy = __polylift_sparse_allocate(count, bytes, false)))
    __polylift_sparse_fill(*copy, array, count * bytes);
  return *copy;
}

int32_t __polylift_sparse_copy_pattern(struct sparse_tensor *result,
                                       const struct sparse_tensor *source, uint64_t kinds,
                                       int32_t index_bytes, int32_t value_bytes) {
  bool made = true;
  int64_t above = 1;
  for (unsigned n = 0; n < sparse_level_count(kinds); above = source->levels[n++].count) {
    const struct sparse_level *from = &source->levels[n];
    struct sparse_level *to = &result->levels[n];
    *to = (struct sparse_level){from->size, NULL, NULL, from->count};
    if (sparse_kind_of(kinds, n) == SPARSE_COMPRESSED)
      made &= duplicate(&to->positions, from->positions, above + 1, index_bytes);
    if (sparse_kind_of(kinds, n) != SPARSE_DENSE)
      made &= duplicate(&to->coordinates, from->coordinates, from->count, index_bytes);
  }
  if ((result->values = __polylift_sparse_allocate(above, value_bytes, false)) && made)
    return SPARSE_DONE;
  __polylift_sparse_release_tensor(result, kinds);
  return SPARSE_OUT_OF_MEMORY;
}
