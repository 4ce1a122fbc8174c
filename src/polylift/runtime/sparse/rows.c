/* Puts the coordinates of one row in order.
 *
 * A comparison sort would mispredict a branch for every few of them, so 32-bit words go through a
 * bitonic network in vectors. Every comparator of this form of it puts the smaller word first, so
 * the vectors past the end, which count as infinite, need not exist.
 */
#include <string.h>

#include "assembly.h"

#ifdef __AVX512F__
enum { LANES = 16 };
#define EACH_LANE(f, x) FIRST_LANES(f, x), f(8, x), f(9, x), f(10, x), f(11, x), f(12, x), f(13, x), \
                        f(14, x), f(15, x)
#else
enum { LANES = 8 };
#define EACH_LANE FIRST_LANES
#endif
#define FIRST_LANES(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x)

typedef uint32_t vector __attribute__((vector_size(4 * LANES), may_alias));

#ifdef __clang__
#define SMALLER __builtin_elementwise_min
#define LARGER __builtin_elementwise_max
#else
#define SMALLER(a, b) ((b) ^ (((a) ^ (b)) & (vector)((a) < (b))))
#define LARGER(a, b) ((a) ^ (b) ^ SMALLER(a, b))
#endif

#define PARTNER(lane, flipped) (((lane) ^ (flipped)) % LANES)
#define SIDE(lane, flipped) ((lane) + LANES * (PARTNER(lane, flipped) < (lane)))
#define EXCHANGE(v, flipped)                                                                 \
  do {                                                                                       \
    vector other = __builtin_shufflevector(v, v, EACH_LANE(PARTNER, flipped));               \
    v = __builtin_shufflevector(SMALLER(v, other), LARGER(v, other), EACH_LANE(SIDE, flipped)); \
  } while (0)

static void sort_vectors(vector *v, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    vector x = v[i];
    EXCHANGE(x, 1);
    EXCHANGE(x, 3);
    EXCHANGE(x, 1);
    EXCHANGE(x, 7);
    EXCHANGE(x, 2);
    EXCHANGE(x, 1);
    if (LANES == 16) {
      EXCHANGE(x, 15);
      EXCHANGE(x, 4);
      EXCHANGE(x, 2);
      EXCHANGE(x, 1);
    }
    v[i] = x;
  }
  for (int64_t half = 1; half < count; half *= 2) {
    for (int64_t i = half; i < count; i = (i + 1) | half) {
      vector low = v[i ^ (2 * half - 1)];
      vector high = __builtin_shufflevector(v[i], v[i], EACH_LANE(PARTNER, LANES - 1));
      vector larger = LARGER(low, high);
      v[i ^ (2 * half - 1)] = SMALLER(low, high);
      v[i] = __builtin_shufflevector(larger, larger, EACH_LANE(PARTNER, LANES - 1));
    }
    for (int64_t gap = half / 2; gap; gap /= 2) {
      for (int64_t i = gap; i < count; i = (i + 1) | gap) {
        vector low = v[i - gap], high = v[i];
        v[i - gap] = SMALLER(low, high), v[i] = LARGER(low, high);
      }
    }
    for (int64_t i = 0; i < count; i++) {
      vector x = v[i];
      if (LANES == 16) EXCHANGE(x, 8);
      EXCHANGE(x, 4);
      EXCHANGE(x, 2);
      EXCHANGE(x, 1);
      v[i] = x;
    }
  }
}

#define NUMBER(lane, unused) lane

/* Sorts 32-bit keys with their places in the `shift` bits under them. */
static void sort_narrow(vector *keys, vector *places, int64_t count, int shift) {
  int64_t vectors = (count + LANES - 1) / LANES;
  uint32_t low_bits = ((uint64_t)1 << shift) - 1;
  vector place = {EACH_LANE(NUMBER, 0)};
  for (int64_t i = 0; i < vectors; i++, place += LANES)
    keys[i] = keys[i] << shift | (place & low_bits) | (vector)(place >= (uint32_t)count);
  sort_vectors(keys, vectors);
  for (int64_t i = 0; shift && i < vectors; i++) places[i] = keys[i] & low_bits, keys[i] >>= shift;
}

static int bits_below(int64_t count) { return count > 1 ? 64 - __builtin_clzll(count - 1) : 0; }

static int64_t last_size(const struct sparse_assembly *a) {
  return a->result->levels[a->levels - 1].size;
}

static bool sort_keys(struct sparse_writer *writer, int64_t count, int shift) {
  struct sparse_assembly *a = writer->assembly;
  void *keys = writer->row.coordinates[a->levels - 1];
  if (count > INT32_MAX || shift + bits_below(last_size(a)) > 32) {
    for (int64_t i = 0; i < count; i++) writer->order[i] = i;
    if (count <= INT32_MAX && !__polylift_sparse_sort(keys, writer->order, count, a->index_bytes, 4))
      return true;
    a->status = SPARSE_OUT_OF_MEMORY;
    return false;
  }
  int64_t *wide = a->index_bytes == 8 ? keys : NULL;
  for (int64_t i = 0; wide && i < count; i++) writer->words[i] = wide[i];
  sort_narrow(wide ? (void *)writer->words : keys, (vector *)writer->order, count, shift);
  for (int64_t i = 0; wide && i < count; i++) wide[i] = writer->words[i];
  return true;
}

/* Sorts the keys as the last row's were, if they are those plus a constant. */
static bool sort_as_before(struct sparse_writer *writer, vector *keys, int64_t count) {
  const struct sparse_sorted_row *last = &writer->last;
  if (count != last->count) return false;
  uint32_t shift = keys[0][0] - last->before[0], differs = 0;
  int64_t vectors = (count + LANES - 1) / LANES;
  vector place = {EACH_LANE(NUMBER, 0)}, errors = {0};
  for (int64_t i = 0; i < vectors; i++, place += LANES)
    errors |= (keys[i] - ((vector *)last->before)[i] - shift) & (vector)(place < (uint32_t)count);
  for (int lane = 0; lane < LANES; lane++) differs |= errors[lane];
  for (int64_t i = 0; !differs && i < vectors; i++) {
    keys[i] = ((vector *)last->after)[i] + shift;
    ((vector *)writer->order)[i] = ((vector *)last->order)[i];
  }
  return !differs;
}

int64_t __polylift_sparse_sort_row(struct sparse_writer *writer, int64_t count) {
  const struct sparse_assembly *a = writer->assembly;
  struct sparse_sorted_row *last = &writer->last;
  void *keys = writer->row.coordinates[a->levels - 1];
  if (!count) return 0;
  bool is_short = count <= SPARSE_REMEMBERED && a->index_bytes == 4;
  if (is_short && sort_as_before(writer, keys, count)) return count;
  /* Irregular rows seldom have the same length twice, and are not worth remembering. */
  bool remembers = is_short && count == writer->last_length;
  writer->last_length = count;
  if (remembers) last->count = 0, memcpy(last->before, keys, 4 * count);
  if (!sort_keys(writer, count, bits_below(count) | !(count - 1))) return 0;
  if (remembers) {
    memcpy(last->after, keys, 4 * count);
    memcpy(last->order, writer->order, 4 * count);
    last->count = count;
  }
  return count;
}

void __polylift_sparse_sort_keys(struct sparse_writer *writer, int64_t count) {
  const struct sparse_assembly *a = writer->assembly;
  if (count < 1024 || count < last_size(a) / 64) {
    sort_keys(writer, count, 0);
    return;
  }
  void *keys = writer->row.coordinates[a->levels - 1];
  for (int64_t i = 0; i < count; i++) {
    uint64_t key = sparse_index(keys, a->index_bytes, i);
    writer->bitmap[key / 64] |= (uint64_t)1 << key % 64;
  }
  for (int64_t word = 0, i = 0; i < count; writer->bitmap[word++] = 0)
    for (uint64_t bits = writer->bitmap[word]; bits; bits &= bits - 1)
      sparse_set_index(keys, a->index_bytes, i++, word * 64 + __builtin_ctzll(bits));
}

int32_t __polylift_sparse_workspace(struct sparse_writer *writer) {
  const struct sparse_assembly *a = writer->assembly;
  if (writer->sums) return true;
  int64_t length = last_size(a) / 64 + 1;
  if (length > a->expected / a->writer_count / 8 + 1024) return false;
  if (!(writer->sums = __polylift_sparse_allocate(length, 64 * a->value_bytes + 64 + 8, true)))
    return false;
  writer->seen = writer->sums + length * 64 * a->value_bytes;
  writer->bitmap = (uint64_t *)(writer->seen + length * 64);
  return true;
}
