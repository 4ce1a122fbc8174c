/* Checks the index arrays of a tensor, in one pass over each.
 *
 * A compressed level is checked with the singletons after it, a chunk at a time. Vector loops mark
 * each tuple that is not above the one before; the marks at the starts of segments are then
 * cleared, and any that is left is a fault in the order.
 */
#include <stdatomic.h>

#include "sparse.h"

enum { CHUNK = 2048 };

struct check {
  const struct sparse_level *levels; /* the first has positions, unless it is a lone singleton */
  unsigned level_count, index_bytes;
  int64_t segments, items;
  _Atomic bool bad_index, bad_order;
};

/* Returns whether all are in range. `coordinates[-1]` is read too. */
#define DEFINE_MARK(name, type)                                                                    \
  static bool name(const type *coordinates, int64_t count, uint64_t size, bool innermost,          \
                   uint8_t *restrict marks) {                                                      \
    type largest = 0;                                                                              \
    uint8_t tie = innermost;                                                                       \
    INTERLEAVED_FOR(2)(int64_t n = 0; n < count; n++) {                                            \
      type before = coordinates[n - 1], here = coordinates[n];                                     \
      largest = here > largest ? here : largest;                                                   \
      marks[n] = (before > here) | ((before == here) & (marks[n] | tie));                          \
    }                                                                                              \
    return largest < size && largest <= ~(type)0 / 2;                                              \
  }
DEFINE_MARK(mark_narrow, uint32_t)
DEFINE_MARK(mark_wide, uint64_t)

static bool mark(const struct check *check, int64_t first, int64_t count, uint8_t *marks) {
  bool valid = true;
  for (unsigned n = check->level_count; n--;) {
    const struct sparse_level *level = &check->levels[n];
    bool innermost = n + 1 == check->level_count;
    valid &= check->index_bytes == 4 ? mark_narrow((uint32_t *)level->coordinates + first, count,
                                                   level->size, innermost, marks)
                                     : mark_wide((uint64_t *)level->coordinates + first, count,
                                                 level->size, innermost, marks);
  }
  return valid;
}

/* Entry 0 has none before it, and is no item's. */
static int64_t first_entry(const struct check *check, int64_t item) {
  return 1 + sparse_share(check->levels->count - 1, item, check->items);
}

/* The result rises with `item` whatever the positions hold, so every segment is some item's. */
static int64_t first_segment(const struct check *check, int64_t item) {
  if (item == 0 || item == check->items) return item ? check->segments : 0;
  return sparse_search(check->levels->positions, check->index_bytes, check->segments,
                       first_entry(check, item));
}

/* Clears the marks of the segments that start in [first, end), which must do so in order. */
static inline __attribute__((always_inline)) int64_t
clear_starts(const void *positions, unsigned index_bytes, int64_t segment, int64_t end_segment,
             int64_t first, int64_t end, uint8_t *marks) {
  for (int64_t before = first; segment < end_segment; segment++) {
    int64_t start = sparse_index(positions, index_bytes, segment);
    if (start < before || start >= end) break;
    marks[start - first] = 0;
    before = start;
  }
  return segment;
}

static void check_items(void *context, uint64_t first_item, uint64_t end_item, uint64_t worker) {
  (void)worker;
  struct check *check = context;
  const void *positions = check->levels->positions;
  unsigned bytes = check->index_bytes;
  int64_t segment = first_segment(check, first_item), end_segment = first_segment(check, end_item);
  int64_t end = first_entry(check, end_item), total = check->levels->count;
  while (!first_item && segment < end_segment && !sparse_index(positions, bytes, segment))
    segment++;
  uint8_t marks[CHUNK] = {0}, disordered = 0;
  bool valid = true;
  for (int64_t first = first_entry(check, first_item); first < end; first += CHUNK) {
    int64_t count = end - first < CHUNK ? end - first : CHUNK, last = first + count;
    valid &= mark(check, first, count, marks);
    segment = bytes == 4 ? clear_starts(positions, 4, segment, end_segment, first, last, marks)
                         : clear_starts(positions, 8, segment, end_segment, first, last, marks);
    for (int64_t n = 0; n < count; n++) disordered |= marks[n];
  }
  while (end == total && segment < end_segment && sparse_index(positions, bytes, segment) == total)
    segment++;
  if (!valid || segment != end_segment) check->bad_index = true;
  if (disordered && check->segments) check->bad_order = true;
}

static int32_t check_tuples(const struct sparse_level *levels, unsigned level_count,
                            unsigned index_bytes, int64_t segments) {
  int64_t count = levels->count;
  if (count < 0) return SPARSE_BAD_INDEX;
  for (unsigned n = 0; n < level_count; n++) {
    if (levels[n].count != count) return SPARSE_BAD_INDEX;
    int64_t first = count ? sparse_index(levels[n].coordinates, index_bytes, 0) : 0;
    if (count && (first < 0 || first >= levels[n].size)) return SPARSE_BAD_INDEX;
  }
  if (!count) {
    for (int64_t n = 0; n < segments; n++)
      if (sparse_index(levels->positions, index_bytes, n)) return SPARSE_BAD_INDEX;
    return SPARSE_DONE;
  }
  int64_t items = __polylift_sparse_items(count * level_count / 4, 4);
  struct check check = {levels, level_count, index_bytes, segments, items, false, false};
  __polylift_sparse_run(check_items, &check, items);
  return check.bad_index ? SPARSE_BAD_INDEX : check.bad_order ? SPARSE_NOT_CANONICAL : SPARSE_DONE;
}

int32_t __polylift_sparse_check(const struct sparse_tensor *tensor, uint64_t kinds,
                                int32_t index_bytes) {
  int32_t status = SPARSE_DONE;
  for (unsigned n = 0, width; sparse_kind_of(kinds, n); n += width) {
    const struct sparse_level *level = &tensor->levels[n];
    enum sparse_kind kind = sparse_kind_of(kinds, n);
    int64_t above = n ? level[-1].count : 1;
    width = sparse_tuple_end(kinds, n) - n;
    if (kind == SPARSE_DENSE) continue;
    if (kind == SPARSE_SINGLETON
            ? level->count != above
            : sparse_index(level->positions, index_bytes, 0) != 0 ||
                  sparse_index(level->positions, index_bytes, above) != level->count)
      return SPARSE_BAD_INDEX;
    int32_t found = check_tuples(level, width, index_bytes, kind == SPARSE_SINGLETON ? 0 : above);
    if (found == SPARSE_BAD_INDEX) return found;
    if (found) status = found;
  }
  return status;
}
