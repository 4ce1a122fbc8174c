/* Prints tensors in the layouts of MLIR's runner, so that a test's expected lines hold here too. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tensor.h"

int64_t plrt_tensor_integer(tensor_type type, const void *value) {
  switch (type->value_bytes) {
  case 1: return *(const int8_t *)value;
  case 2: return *(const int16_t *)value;
  case 4: return *(const int32_t *)value;
  default: return *(const int64_t *)value;
  }
}

double plrt_tensor_real(tensor_type type, const void *value) {
  int64_t bytes = type->value_bytes >> (type->number == TENSOR_COMPLEX);
  if (bytes > 2) return bytes == 8 ? *(const double *)value : *(const float *)value;
  uint32_t bits = *(const uint16_t *)value;
  bool half = type->number == TENSOR_FLOAT, finite = (bits & 0x7C00) != 0x7C00;
  uint32_t wide = half ? (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13 : bits << 16;
  if (half && !finite) wide |= 0x7F800000;
  float number;
  memcpy(&number, &wide, sizeof number);
  return half ? number * 0x1p112f : number;
}

static void print_value(tensor t, int64_t position, const char *complex) {
  tensor_type type = t->type;
  const char *value = tensor_value(t, position);
  if (type->number == TENSOR_COMPLEX)
    printf(complex, plrt_tensor_real(type, value),
           plrt_tensor_real(type, value + type->value_bytes / 2));
  else if (type->number > TENSOR_UNSIGNED) printf("%g", plrt_tensor_real(type, value));
  else printf(type->number == TENSOR_SIGNED ? "%ld" : "%lu", plrt_tensor_integer(type, value));
}

static void print_list(const char *before, const int64_t *numbers, int64_t count,
                       const char *after) {
  printf("%s", before);
  for (int64_t n = 0; n < count; n++) printf(n ? ", %ld" : "%ld", numbers[n]);
  printf("%s", after);
}

static void print_indices(tensor_place where, tensor t, enum tensor_array array, int64_t level) {
  tensor indices = __polylift_tensor_array(where, plrt_tensor_words, t, array, level);
  printf("%s[%ld] : ", array == TENSOR_POSITIONS ? "pos" : "crd", level);
  print_list("( ", indices->record.values, tensor_count(indices), " )\n");
  __polylift_tensor_release(indices);
}

void __polylift_tensor_print_sparse(tensor_place where, tensor t) {
  tensor_type type = t->type;
  int64_t sizes[SPARSE_MOST_LEVELS];
  plrt_tensor_settle(where, t);
  printf("---- Sparse Tensor ----\nnse = %ld\n", tensor_count(t));
  plrt_tensor_sizes(t, sizes);
  print_list("dim = ( ", sizes, type->order, " )\n");
  for (int64_t n = 0; n < type->levels; n++) sizes[n] = t->record.levels[n].size;
  print_list("lvl = ( ", sizes, type->levels, " )\n");
  for (int64_t n = 0; n < type->levels && n <= type->first_interleaved; n++) {
    enum sparse_kind kind = sparse_kind_of(type->kinds, n);
    if (kind == SPARSE_COMPRESSED) print_indices(where, t, TENSOR_POSITIONS, n);
    if (kind != SPARSE_DENSE)
      print_indices(where, t, n < type->first_interleaved ? TENSOR_COORDINATES : TENSOR_TUPLES, n);
  }
  printf("values : ( ");
  for (int64_t n = 0; n < tensor_count(t); n++) {
    if (n) printf(", ");
    print_value(t, n, "( %g, %g )");
  }
  printf(" )\n----\n");
}

static void print_nested(tensor t, int64_t level, int64_t position, bool as_memref) {
  int64_t levels = t->type->levels;
  if (level == levels) return print_value(t, position, "(%g,%g)");
  printf(as_memref ? "[" : "( ");
  for (int64_t n = 0, size = t->record.levels[level].size; n < size; n++) {
    if (n) printf(", ");
    bool last = level + 1 == levels;
    if (n && as_memref) printf(last ? "%*s" : "\n%*s", (int)level + 1, "");
    print_nested(t, level + 1, position * size + n, as_memref);
  }
  printf(as_memref ? "]" : " )");
}

void __polylift_tensor_print_vector(tensor_place where, tensor t) {
  (void)where;
  printf(t->type->levels ? "" : "( ");
  print_nested(t, 0, 0, false);
  printf(t->type->levels ? "" : " )");
}

void __polylift_tensor_print_memref(tensor_place where, tensor t, const char *heading) {
  (void)where;
  int64_t sizes[SPARSE_MOST_LEVELS], strides[SPARSE_MOST_LEVELS], rank = t->type->order;
  plrt_tensor_sizes(t, sizes);
  for (int64_t d = rank, stride = 1; d--; stride *= sizes[d]) strides[d] = stride;
  printf("%s base@ = %p rank = %ld offset = 0", heading, t->record.values, rank);
  print_list(" sizes = [", sizes, rank, "]");
  print_list(" strides = [", strides, rank, rank ? "] data = \n" : "] data = \n[");
  print_nested(t, 0, 0, true);
  printf(rank ? "\n" : "]\n");
}

void __polylift_tensor_print_text(tensor_place where, const char *text) {
  (void)where;
  fputs(text, stdout);
}

void __polylift_tensor_print_integer(tensor_place where, int64_t number, int64_t is_signed) {
  (void)where;
  printf(is_signed ? "%ld" : "%lu", number);
}

void __polylift_tensor_print_real(tensor_place where, double number) {
  (void)where;
  printf("%g", number);
}

double __polylift_tensor_clock(tensor_place where) {
  (void)where;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}
