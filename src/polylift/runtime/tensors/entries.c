/* Tensors as lists of entries: the way between formats and shapes, and the way in for insertions.
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "tensor.h"

/* Subscript `d` of entry `n` is at `d * capacity + n`. */
struct entries {
  tensor subscripts, values;
  int64_t count, capacity, value_bytes;
};

static int64_t *column(const struct entries *list, int64_t dimension) {
  return (int64_t *)list->subscripts->record.values + dimension * list->capacity;
}

static char *value_at(const struct entries *list, int64_t n) {
  return (char *)list->values->record.values + n * list->value_bytes;
}

static struct entries room(tensor_place where, int64_t order, int64_t capacity, int64_t bytes) {
  tensor subscripts = plrt_tensor_scratch(where, capacity, 8 * order);
  return (struct entries){subscripts, plrt_tensor_scratch(where, capacity, bytes), 0, capacity,
                          bytes};
}

static void discard(struct entries *list) {
  __polylift_tensor_release(list->subscripts);
  __polylift_tensor_release(list->values);
}

static bool is_zero(tensor t, int64_t position) {
  tensor_type type = t->type;
  const char *value = tensor_value(t, position);
  if (type->number <= TENSOR_UNSIGNED) return !plrt_tensor_integer(type, value);
  return !plrt_tensor_real(type, value) &&
         !(type->number == TENSOR_COMPLEX && plrt_tensor_real(type, value + type->value_bytes / 2));
}

static int64_t count_entries(tensor t, bool zeros) {
  int64_t count = tensor_count(t);
  for (int64_t n = 0; !zeros && n < tensor_count(t); n++) count -= is_zero(t, n);
  return count;
}

/* Climbs from the last level to the first, with the position of each entry in the level. */
static void append(tensor_place where, struct entries *list, tensor t, bool zeros) {
  tensor_type type = t->type;
  tensor scratch = plrt_tensor_scratch(where, list->capacity - list->count, 8);
  int64_t *at = scratch->record.values, count = 0;
  for (int64_t n = 0; n < tensor_count(t); n++) {
    if (!zeros && is_zero(t, n)) continue;
    memcpy(value_at(list, list->count + count), tensor_value(t, n), type->value_bytes);
    at[count++] = n;
  }
  for (int64_t d = 0; d < type->order; d++) memset(column(list, d) + list->count, 0, 8 * count);
  for (int64_t number = type->levels; number--;) {
    const struct sparse_level *level = &t->record.levels[number];
    const struct tensor_level *about = &type->level[number];
    enum sparse_kind kind = sparse_kind_of(type->kinds, number);
    int64_t *subscripts = column(list, about->dimension) + list->count;
    int64_t scale = about->within ? 1 : about->block ?: 1, parent = 0;
    for (int64_t n = 0; n < count; n++) {
      if (kind == SPARSE_DENSE) {
        subscripts[n] += at[n] % level->size * scale;
        at[n] /= level->size;
        continue;
      }
      subscripts[n] += sparse_index(level->coordinates, type->index_bytes, at[n]) * scale;
      if (kind == SPARSE_SINGLETON) continue;
      while (sparse_index(level->positions, type->index_bytes, parent + 1) <= at[n]) parent++;
      at[n] = parent;
    }
  }
  list->count += count;
  __polylift_tensor_release(scratch);
}

static int64_t coordinate(const struct tensor_level *level, int64_t subscript) {
  if (!level->block) return subscript;
  return level->within ? subscript % level->block : subscript / level->block;
}

/* Gives arrays to a tensor that has none. */
static void pack(tensor_place where, tensor t, const struct entries *list) {
  tensor_type type = t->type;
  tensor scratch = plrt_tensor_scratch(where, list->count, type->levels * type->index_bytes);
  void *columns[SPARSE_MOST_LEVELS];
  for (int64_t number = 0; number < type->levels; number++) {
    const struct tensor_level *level = &type->level[number];
    const int64_t *subscripts = column(list, level->dimension);
    columns[number] = (char *)scratch->record.values + number * list->count * type->index_bytes;
    for (int64_t n = 0; n < list->count; n++)
      sparse_set_index(columns[number], type->index_bytes, n, coordinate(level, subscripts[n]));
  }
  plrt_tensor_need_status(where, __polylift_sparse_pack(&t->record, type->kinds, type->index_bytes,
                                                        type->value_type, list->count, columns,
                                                        value_at(list, 0), false));
  __polylift_tensor_release(scratch);
}

static tensor packed(tensor_place where, tensor_type type, const int64_t *sizes,
                     struct entries *list) {
  tensor t = plrt_tensor_blank(where, type, sizes);
  pack(where, t, list);
  discard(list);
  return t;
}

tensor __polylift_tensor_subscripts(tensor_place where, tensor t) {
  plrt_tensor_settle(where, t);
  struct entries list = room(where, t->type->order, tensor_count(t), t->type->value_bytes);
  append(where, &list, t, true);
  __polylift_tensor_release(list.values);
  return list.subscripts;
}

tensor __polylift_tensor_from_entries(tensor_place where, tensor_type type, const int64_t *sizes,
                                      tensor subscripts, tensor values) {
  int64_t count = tensor_count(values);
  tensor t = plrt_tensor_blank(where, type, sizes);
  pack(where, t, &(struct entries){subscripts, values, count, count, type->value_bytes});
  return t;
}

static struct entries entries_of(tensor_place where, tensor t, bool zeros, int64_t order) {
  struct entries list = room(where, order, count_entries(t, zeros), t->type->value_bytes);
  append(where, &list, t, zeros);
  return list;
}

tensor plrt_tensor_checked(tensor_place where, tensor t) {
  tensor_type type = t->type;
  int32_t status = __polylift_sparse_check(&t->record, type->kinds, type->index_bytes);
  if (!status) return t;
  if (status != SPARSE_NOT_CANONICAL) plrt_tensor_need_status(where, status);
  int64_t sizes[SPARSE_MOST_LEVELS];
  plrt_tensor_sizes(t, sizes);
  struct entries list = entries_of(where, t, true, type->order);
  __polylift_tensor_release(t);
  return packed(where, type, sizes, &list);
}

tensor __polylift_tensor_join(tensor_place where, tensor_type type, int64_t dimension,
                              int64_t keeping, int64_t count, tensor *parts) {
  int64_t sizes[SPARSE_MOST_LEVELS], own[SPARSE_MOST_LEVELS], total = 0, offset = 0;
  if (tensor_is_dense(type)) keeping = -1; /* for the sign of a zero */
  for (int64_t part = 0; part < count; part++) {
    plrt_tensor_settle(where, parts[part]);
    total += count_entries(parts[part], keeping >> part & 1);
  }
  struct entries list = room(where, type->order, total, type->value_bytes);
  for (int64_t part = 0; part < count; part++) {
    plrt_tensor_sizes(parts[part], own);
    for (int64_t d = 0; d < type->order; d++) {
      if (part && d != dimension && own[d] != sizes[d])
        __polylift_tensor_fail(where, "dimension %ld has the sizes %ld and %ld", d, sizes[d],
                               own[d]);
      sizes[d] = own[d] + (d == dimension ? offset : 0);
    }
    int64_t first = list.count;
    append(where, &list, parts[part], keeping >> part & 1);
    for (int64_t n = first; offset && n < list.count; n++) column(&list, dimension)[n] += offset;
    offset = sizes[dimension];
  }
  return packed(where, type, sizes, &list);
}

static int64_t volume(tensor_place where, int64_t order, const int64_t *sizes) {
  int64_t product = 1;
  for (int64_t d = 0; d < order; d++)
    if (__builtin_mul_overflow(product, sizes[d], &product))
      __polylift_tensor_fail(where, "this shape has too many elements to be changed");
  return product;
}

static bool is_row_major(tensor_type type) {
  for (int64_t n = 0; n < type->levels; n++)
    if (type->level[n].dimension != n || type->level[n].block) return false;
  return tensor_is_dense(type);
}

tensor __polylift_tensor_reshape(tensor_place where, tensor_type type, const int64_t *sizes,
                                 tensor t) {
  int64_t old[SPARSE_MOST_LEVELS], order = t->type->order;
  plrt_tensor_settle(where, t);
  plrt_tensor_sizes(t, old);
  int64_t before = volume(where, order, old), after = volume(where, type->order, sizes);
  if (before != after)
    __polylift_tensor_fail(where, "%ld elements cannot take a shape of %ld", before, after);
  if (is_row_major(type) && is_row_major(t->type)) {
    tensor view = __polylift_tensor_constant(where, type, sizes, t->record.values);
    __polylift_tensor_retain(view->parents[0] = t);
    return view;
  }
  bool zeros = !tensor_is_dense(t->type);
  struct entries list = entries_of(where, t, zeros, order > type->order ? order : type->order);
  for (int64_t n = 0; n < list.count; n++) {
    int64_t flat = 0;
    for (int64_t d = 0; d < order; d++) flat = flat * old[d] + column(&list, d)[n];
    for (int64_t d = type->order; d--; flat /= sizes[d]) column(&list, d)[n] = flat % sizes[d];
  }
  return packed(where, type, sizes, &list);
}

/* Insertions. */

static int64_t row_words(tensor_type type) { return type->order + (type->value_bytes + 7) / 8; }

static int64_t *row(tensor t, int64_t n) { return t->inserted->rows + n * row_words(t->type); }

static int64_t *latest(tensor t, const int64_t *subscripts) {
  int64_t *last = t->inserted ? row(t, t->inserted->count - 1) : NULL;
  return last && !memcmp(last, subscripts, 8 * t->type->order) ? last : NULL;
}

void __polylift_tensor_insert(tensor_place where, tensor t, const int64_t *subscripts,
                              const void *value) {
  int64_t *to = latest(t, subscripts), count = t->inserted ? t->inserted->count : 0;
  if (!to && (!count || count == t->inserted->capacity)) {
    int64_t capacity = 2 * count + 16;
    void *grown = realloc(t->inserted, sizeof *t->inserted + 8 * capacity * row_words(t->type));
    if (!grown) plrt_tensor_need_status(where, SPARSE_OUT_OF_MEMORY);
    t->inserted = grown;
    t->inserted->count = count;
    t->inserted->capacity = capacity;
  }
  if (!to) to = memcpy(row(t, t->inserted->count++), subscripts, 8 * t->type->order);
  memcpy(to + t->type->order, value, t->type->value_bytes);
}

static int compare_subscripts(tensor t, int64_t first, int64_t second) {
  const int64_t *x = row(t, first), *y = row(t, second);
  for (int64_t d = 0; d < t->type->order; d++)
    if (x[d] != y[d]) return x[d] < y[d] ? -1 : 1;
  return 0;
}

static int compare_rows(const void *first, const void *second, void *t) {
  int64_t x = *(const int64_t *)first, y = *(const int64_t *)second;
  return compare_subscripts(t, x, y) ?: (x > y) - (x < y);
}

static void *stored(tensor t, const int64_t *subscripts) {
  tensor_type type = t->type;
  int64_t first = 0, end = 1; /* the positions that agree so far */
  for (int64_t n = 0; n < type->levels && first < end && t->record.values; n++) {
    const struct sparse_level *level = &t->record.levels[n];
    int64_t wanted = coordinate(&type->level[n], subscripts[type->level[n].dimension]);
    enum sparse_kind kind = sparse_kind_of(type->kinds, n);
    if (kind == SPARSE_DENSE) {
      end = (first = first * level->size + wanted) + 1;
      continue;
    }
    if (kind == SPARSE_COMPRESSED) {
      end = sparse_index(level->positions, type->index_bytes, first + 1);
      first = sparse_index(level->positions, type->index_bytes, first);
    }
    const char *start = (char *)level->coordinates + first * type->index_bytes;
    int64_t count = end - first;
    end = first + sparse_search(start, type->index_bytes, count, wanted + 1);
    first += sparse_search(start, type->index_bytes, count, wanted);
  }
  return first < end && t->record.values ? tensor_value(t, first) : NULL;
}

void *__polylift_tensor_find(tensor_place where, tensor t, const int64_t *subscripts) {
  if (t->inserted) plrt_tensor_settle(where, t);
  return stored(t, subscripts);
}

void *__polylift_tensor_find_latest(tensor_place where, tensor t, const int64_t *subscripts) {
  (void)where;
  int64_t *last = latest(t, subscripts);
  return last ? last + t->type->order : stored(t, subscripts);
}

void plrt_tensor_settle(tensor_place where, tensor t) {
  if (t->record.values && !t->inserted) return;
  tensor_type type = t->type;
  int64_t count = t->inserted ? t->inserted->count : 0;
  int64_t old = t->record.values ? tensor_count(t) : 0;
  struct entries list = room(where, type->order, old + count, type->value_bytes);
  tensor scratch = plrt_tensor_scratch(where, count, 8);
  int64_t *order = scratch->record.values;
  bool sorted = true;
  for (int64_t n = 0; n < count; n++) {
    order[n] = n;
    sorted &= !n || compare_subscripts(t, n - 1, n) < 0;
  }
  if (!sorted) qsort_r(order, count, 8, compare_rows, t);
  for (int64_t n = 0; n < count; n++) {
    if (n + 1 < count && !compare_subscripts(t, order[n], order[n + 1])) continue;
    const int64_t *from = row(t, order[n]);
    void *to = stored(t, from);
    for (int64_t d = 0; !to && d < type->order; d++) column(&list, d)[list.count] = from[d];
    memcpy(to ?: value_at(&list, list.count++), from + type->order, type->value_bytes);
  }
  free(t->inserted);
  t->inserted = NULL;
  if (list.count || !t->record.values) {
    if (old) append(where, &list, t, true);
    __polylift_sparse_release_tensor(&t->record, type->kinds);
    pack(where, t, &list);
  }
  __polylift_tensor_release(scratch);
  discard(&list);
}
