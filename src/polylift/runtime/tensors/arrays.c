/* A sparse tensor's arrays as MLIR has them: unsigned, of any width, and COO's interleaved. */
#include <string.h>

#include "tensor.h"

static uint64_t word_at(tensor array, int64_t n) {
  uint64_t word = 0;
  memcpy(&word, tensor_value(array, n), array->type->value_bytes);
  return word;
}

tensor __polylift_tensor_array(tensor_place where, tensor_type type, tensor t, int64_t array,
                               int64_t number) {
  plrt_tensor_settle(where, t);
  const struct sparse_level *level = &t->record.levels[number];
  int64_t width = array == TENSOR_TUPLES ? t->type->levels - number : 1;
  int64_t bytes = t->type->index_bytes, count = tensor_count(t);
  void *source = t->record.values;
  if (array != TENSOR_VALUES) {
    source = array == TENSOR_POSITIONS ? level->positions : level->coordinates;
    count = array == TENSOR_POSITIONS ? tensor_count_above(t, number) + 1 : level->count * width;
  }
  if (array == TENSOR_VALUES || (width == 1 && bytes == type->value_bytes)) {
    tensor view = __polylift_tensor_constant(where, type, &count, source);
    __polylift_tensor_retain(view->parents[0] = t);
    return view;
  }
  tensor copy = __polylift_tensor_new(where, type, &count, false);
  for (int64_t n = 0; n < count; n++) {
    uint64_t index =
        sparse_index(width > 1 ? level[n % width].coordinates : source, bytes, n / width);
    memcpy(tensor_value(copy, n), &index, type->value_bytes);
    if (word_at(copy, n) != index)
      __polylift_tensor_fail(where, "the index %lu does not fit %ld bits", index,
                             8 * type->value_bytes);
  }
  return copy;
}

static void need_length(tensor_place where, tensor array, int64_t count, int64_t width,
                        const char *name) {
  if (tensor_count(array) / width < count)
    __polylift_tensor_fail(where, "there are %ld %s, where %ld are needed",
                           tensor_count(array) / width, name, count);
}

static void *indices(tensor_place where, tensor_type type, tensor array, int64_t count,
                     int64_t first, int64_t step) {
  void *made = plrt_tensor_allocate(where, count, type->index_bytes, false);
  uint64_t largest = type->index_bytes == 4 ? INT32_MAX : INT64_MAX;
  for (int64_t n = 0; n < count; n++) {
    uint64_t index = word_at(array, first + n * step);
    sparse_set_index(made, type->index_bytes, n, index > largest ? -1 : (int64_t)index);
  }
  return made;
}

tensor __polylift_tensor_assemble(tensor_place where, tensor_type type, const int64_t *sizes,
                                  tensor *arrays) {
  tensor t = plrt_tensor_blank(where, type, sizes);
  for (int64_t n = 0; n < type->levels; n++) {
    struct sparse_level *level = &t->record.levels[n];
    enum sparse_kind kind = sparse_kind_of(type->kinds, n);
    int64_t above = level->count = tensor_count_above(t, n);
    if (kind == SPARSE_DENSE) {
      if (__builtin_mul_overflow(above, level->size, &level->count))
        plrt_tensor_need_status(where, SPARSE_OUT_OF_MEMORY);
      continue;
    }
    if (kind == SPARSE_COMPRESSED) {
      need_length(where, *arrays, above + 1, 1, "positions");
      level->positions = indices(where, type, *arrays++, above + 1, 0, 1);
      level->count = sparse_index(level->positions, type->index_bytes, above);
      if (level->count < 0) plrt_tensor_need_status(where, SPARSE_BAD_INDEX);
    }
    int64_t first = n < type->first_interleaved ? 0 : n - type->first_interleaved;
    int64_t step = n < type->first_interleaved ? 1 : type->levels - type->first_interleaved;
    need_length(where, *arrays, level->count, step, "coordinates");
    level->coordinates = indices(where, type, *arrays, level->count, first, step);
    arrays += first + 1 == step;
  }
  need_length(where, *arrays, tensor_count(t), 1, "values");
  t->record.values = plrt_tensor_allocate(where, tensor_count(t), type->value_bytes, false);
  memcpy(t->record.values, (*arrays)->record.values, tensor_count(t) * type->value_bytes);
  return plrt_tensor_checked(where, t);
}
