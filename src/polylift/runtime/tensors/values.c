/* The lives of tensors: making, sharing and freeing them, and passing them to and from C. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../embed.h"
#include "tensor.h"

static const struct tensor_type words = {SPARSE_DENSE, 1, 1, TENSOR_SIGNED, SPARSE_INT64, 8, 8, 1,
                                         {{0, 0, 0}}};
const tensor_type plrt_tensor_words = &words;

static _Thread_local struct attempt {
  jmp_buf *escape;
  tensor newest;
  char *message;
} attempt;

static size_t record_bytes(tensor_type type) {
  return sizeof(struct sparse_tensor) + type->levels * sizeof(struct sparse_level);
}

static void destroy(tensor t) {
  if (t->older) t->older->newer = t->newer;
  if (t->newer) t->newer->older = t->older;
  if (attempt.newest == t) attempt.newest = t->older;
  if (!t->borrowed) __polylift_sparse_release_tensor(&t->record, t->type->kinds);
  free(t->inserted);
  free(t);
}

void __polylift_tensor_fail(tensor_place where, const char *format, ...) {
  char text[1024];
  int length = snprintf(text, sizeof text / 2, "%.480s: error: ", where);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + length, sizeof text - length, format, arguments);
  va_end(arguments);
  if (attempt.escape && (attempt.message = strdup(text))) longjmp(*attempt.escape, 1);
  fflush(stdout);
  fprintf(stderr, "%s\n", text);
  exit(1);
}

const char *__polylift_tensor_try(void (*function)(void *), void *arguments) {
  jmp_buf escape;
  free(attempt.message);
  attempt = (struct attempt){.escape = &escape};
  if (!setjmp(escape)) function(arguments);
  while (attempt.message && attempt.newest) destroy(attempt.newest);
  attempt.escape = NULL;
  attempt.newest = NULL;
  fflush(stdout);
  return attempt.message;
}

void plrt_tensor_need_status(tensor_place where, int32_t status) {
  static const char *const messages[] = {
      [SPARSE_BAD_INDEX] = "a position or a coordinate is out of range, or positions fall",
      [SPARSE_NOT_CANONICAL] = "coordinates are out of order",
      [SPARSE_OUT_OF_MEMORY] = "there is not enough memory for the tensor",
      [SPARSE_NEEDS_WIDE_INDICES] = "the tensor is too large for posWidth and crdWidth of 32",
      [SPARSE_NOT_SINGLETON] = "a singleton level cannot hold two entries under one position",
  };
  if (status) __polylift_tensor_fail(where, "%s", messages[status]);
}

void *plrt_tensor_allocate(tensor_place where, int64_t count, int64_t bytes, bool zeroed) {
  void *array = __polylift_sparse_allocate(count, bytes, zeroed);
  if (!array) plrt_tensor_need_status(where, SPARSE_OUT_OF_MEMORY);
  return array;
}

void plrt_tensor_sizes(tensor t, int64_t *sizes) {
  for (int64_t n = 0; n < t->type->levels; n++) {
    const struct tensor_level *level = &t->type->level[n];
    if (!level->within) sizes[level->dimension] = t->record.levels[n].size * (level->block ?: 1);
  }
}

void plrt_tensor_need_sizes(tensor_place where, int64_t order, const int64_t *wanted,
                            const int64_t *sizes) {
  for (int64_t d = 0; d < order; d++)
    if (wanted[d] >= 0 && wanted[d] != sizes[d])
      __polylift_tensor_fail(where, "dimension %ld has the size %ld, but its type says %ld", d,
                             sizes[d], wanted[d]);
}

tensor plrt_tensor_blank(tensor_place where, tensor_type type, const int64_t *sizes) {
  tensor t = calloc(1, offsetof(struct tensor, record) + record_bytes(type));
  if (!t) plrt_tensor_need_status(where, SPARSE_OUT_OF_MEMORY);
  t->references = 1;
  t->type = type;
  if (attempt.escape) {
    if ((t->older = attempt.newest)) t->older->newer = t;
    attempt.newest = t;
  }
  for (int64_t n = 0; n < type->levels; n++) {
    struct sparse_level *level = &t->record.levels[n];
    int64_t size = sizes[type->level[n].dimension], block = type->level[n].block ?: 1;
    if (size < 0) __polylift_tensor_fail(where, "the size %ld is negative", size);
    if (size % block)
      __polylift_tensor_fail(where, "blocks of %ld do not divide the size %ld", block, size);
    if (type->index_bytes == 4 && size > INT32_MAX)
      plrt_tensor_need_status(where, SPARSE_NEEDS_WIDE_INDICES);
    level->size = type->level[n].within ? block : size / block;
    if (sparse_kind_of(type->kinds, n) == SPARSE_DENSE &&
        __builtin_mul_overflow(tensor_count_above(t, n), level->size, &level->count))
      plrt_tensor_need_status(where, SPARSE_OUT_OF_MEMORY);
  }
  return t;
}

tensor plrt_tensor_scratch(tensor_place where, int64_t count, int64_t bytes) {
  tensor t = plrt_tensor_blank(where, plrt_tensor_words, &count);
  t->record.values = plrt_tensor_allocate(where, count, bytes, false);
  return t;
}

tensor __polylift_tensor_new(tensor_place where, tensor_type type, const int64_t *sizes,
                             int64_t zeroed) {
  tensor t = plrt_tensor_blank(where, type, sizes);
  if (tensor_is_dense(type))
    t->record.values = plrt_tensor_allocate(where, tensor_count(t), type->value_bytes, zeroed);
  return t;
}

tensor __polylift_tensor_constant(tensor_place where, tensor_type type, const int64_t *sizes,
                                  void *values) {
  tensor t = plrt_tensor_blank(where, type, sizes);
  t->borrowed = true;
  t->record.values = values;
  return t;
}

void __polylift_tensor_retain(tensor t) { t->references++; }

void __polylift_tensor_release(tensor t) {
  if (!t || --t->references) return;
  __polylift_tensor_release(t->parents[0]);
  __polylift_tensor_release(t->parents[1]);
  destroy(t);
}

static void *copied(tensor_place where, const void *array, int64_t count, int64_t bytes) {
  return memcpy(plrt_tensor_allocate(where, count, bytes, false), array, count * bytes);
}

tensor __polylift_tensor_own(tensor_place where, tensor t, int64_t kept) {
  if (t->references == 1 && !t->borrowed) return t;
  plrt_tensor_settle(where, t);
  tensor_type type = t->type;
  int64_t sizes[SPARSE_MOST_LEVELS];
  plrt_tensor_sizes(t, sizes);
  tensor copy = plrt_tensor_blank(where, type, sizes);
  for (int64_t n = 0; n < type->levels; n++) {
    struct sparse_level *from = &t->record.levels[n], *to = &copy->record.levels[n];
    enum sparse_kind kind = sparse_kind_of(type->kinds, n);
    to->count = from->count;
    if (kind == SPARSE_COMPRESSED)
      to->positions =
          copied(where, from->positions, tensor_count_above(t, n) + 1, type->index_bytes);
    if (kind != SPARSE_DENSE)
      to->coordinates = copied(where, from->coordinates, from->count, type->index_bytes);
  }
  copy->record.values =
      kept ? copied(where, t->record.values, tensor_count(t), type->value_bytes)
           : plrt_tensor_allocate(where, tensor_count(t), type->value_bytes, false);
  __polylift_tensor_release(t);
  return copy;
}

tensor __polylift_tensor_with_values(tensor_place where, tensor_type type, tensor t,
                                     tensor values) {
  int64_t sizes[SPARSE_MOST_LEVELS];
  plrt_tensor_settle(where, t);
  plrt_tensor_sizes(t, sizes);
  tensor made = __polylift_tensor_constant(where, type, sizes, values->record.values);
  memcpy(made->record.levels, t->record.levels, type->levels * sizeof(struct sparse_level));
  __polylift_tensor_retain(made->parents[0] = t);
  __polylift_tensor_retain(made->parents[1] = values);
  return made;
}

void __polylift_tensor_compute(tensor_place where, int32_t (*kernel)(void *), int64_t count,
                               tensor *tensors) {
  size_t bytes = 0;
  for (int64_t n = 0; n < count; n++) bytes += record_bytes(tensors[n]->type);
  int64_t records[bytes / 8];
  char *next = (char *)records;
  for (int64_t n = 0; n < count; next += record_bytes(tensors[n++]->type)) {
    if (n) plrt_tensor_settle(where, tensors[n]);
    memcpy(next, &tensors[n]->record, record_bytes(tensors[n]->type));
  }
  int32_t status = kernel(records);
  if (status == SPARSE_DEVICE_FAILED)
    __polylift_tensor_fail(where, "%s", __polylift_rt_error_text());
  plrt_tensor_need_status(where, status);
  memcpy(&tensors[0]->record, records, record_bytes(tensors[0]->type));
}

tensor __polylift_tensor_import(tensor_place where, tensor_type type, const int64_t *wanted,
                                const struct sparse_tensor *given) {
  int64_t sizes[SPARSE_MOST_LEVELS] = {0};
  for (int64_t n = 0; n < type->levels; n++)
    if (!type->level[n].within)
      sizes[type->level[n].dimension] = given->levels[n].size * (type->level[n].block ?: 1);
  plrt_tensor_need_sizes(where, type->order, wanted, sizes);
  tensor t = __polylift_tensor_constant(where, type, sizes, given->values);
  for (int64_t n = 0; n < type->levels; n++) {
    struct sparse_level *level = &t->record.levels[n];
    if (sparse_kind_of(type->kinds, n) != SPARSE_DENSE) *level = given->levels[n];
    else if (__builtin_mul_overflow(tensor_count_above(t, n), level->size, &level->count))
      plrt_tensor_need_status(where, SPARSE_BAD_INDEX);
    if (level->count < 0) plrt_tensor_need_status(where, SPARSE_BAD_INDEX);
  }
  /* Null values would say that the arrays are still to be made. */
  if (!given->values && !tensor_count(t)) t->record.values = t;
  return plrt_tensor_checked(where, t);
}

void __polylift_tensor_export(tensor_place where, tensor t, struct sparse_tensor *record) {
  t = __polylift_tensor_own(where, t, true);
  plrt_tensor_settle(where, t);
  memcpy(record, &t->record, record_bytes(t->type));
  t->borrowed = true;
  __polylift_tensor_release(t);
}
