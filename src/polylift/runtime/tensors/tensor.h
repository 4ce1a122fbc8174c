/* The tensors of MLIR programs: values that count their references. sparsifier/mlir/ calls these.
 *
 * `where` is the place of the op in the source, for the message if the program must stop. A
 * function borrows the tensors that it is given, unless it says that it takes one, and the caller
 * owns a reference to the one that it returns. Subscripts and sizes go by dimension, not by level.
 */
#ifndef POLYLIFT_TENSOR_H
#define POLYLIFT_TENSOR_H

#include <stddef.h>

#include "../sparse/sparse.h"

enum tensor_number { TENSOR_SIGNED, TENSOR_UNSIGNED, TENSOR_FLOAT, TENSOR_BRAIN, TENSOR_COMPLEX };
enum tensor_array { TENSOR_VALUES, TENSOR_POSITIONS, TENSOR_COORDINATES, TENSOR_TUPLES };

struct tensor_type {
  uint64_t kinds;
  int64_t order, levels, number, value_type, value_bytes, index_bytes;
  int64_t first_interleaved; /* MLIR shows the coordinates from this level on as one array */
  struct tensor_level {
    int64_t dimension, block, within;
  } level[];
};

/* Insertions wait here until the tensor is next read. A row is subscripts, then a value. */
struct tensor_insertions {
  int64_t count, capacity, rows[];
};

struct tensor {
  int64_t references;
  const struct tensor_type *type;
  bool borrowed; /* its arrays are its parents', a constant's or a caller's, and only to be read */
  struct tensor *parents[2];
  struct tensor_insertions *inserted;
  struct tensor *older, *newer; /* among those made during `__polylift_tensor_try` */
  struct sparse_tensor record;  /* a sparse tensor with null values stores nothing yet */
};
_Static_assert(offsetof(struct tensor, record) == 64, "as in sparsifier/mlir/tensor_code.py");

typedef struct tensor *tensor;
typedef const struct tensor_type *tensor_type;
typedef const char *tensor_place;

static inline bool tensor_is_dense(tensor_type type) { return !(type->kinds & 0xAAAAAAAAAAAAAAAA); }

static inline int64_t tensor_count_above(tensor t, int64_t level) {
  return level ? t->record.levels[level - 1].count : 1;
}

static inline int64_t tensor_count(tensor t) { return tensor_count_above(t, t->type->levels); }

static inline char *tensor_value(tensor t, int64_t position) {
  return (char *)t->record.values + position * t->type->value_bytes;
}

/* values.c */

_Noreturn void __polylift_tensor_fail(tensor_place where, const char *format, ...);

/* Calls the function. If that stops with an error, its tensors are freed and this is the text. */
const char *__polylift_tensor_try(void (*function)(void *), void *arguments);

/* All zeros; but a dense one that need not be `zeroed` holds anything. */
tensor __polylift_tensor_new(tensor_place, tensor_type, const int64_t *sizes, int64_t zeroed);
tensor __polylift_tensor_constant(tensor_place, tensor_type, const int64_t *sizes, void *values);
void __polylift_tensor_retain(tensor);
void __polylift_tensor_release(tensor);

/* Takes a tensor, and gives one that nothing else sees. Its dense values are there if `kept`. */
tensor __polylift_tensor_own(tensor_place, tensor, int64_t kept);

/* The entries of the first tensor, with the dense second for their values. */
tensor __polylift_tensor_with_values(tensor_place, tensor_type, tensor, tensor values);

/* Runs a function of sparsifier/problem.py on the result, which is the first, and the operands. */
void __polylift_tensor_compute(tensor_place, int32_t (*kernel)(void *), int64_t count, tensor *);

/* From and to the records of C. A negative size allows any. Exporting takes the tensor. */
tensor __polylift_tensor_import(tensor_place, tensor_type, const int64_t *sizes,
                                const struct sparse_tensor *);
void __polylift_tensor_export(tensor_place, tensor, struct sparse_tensor *);

/* entries.c */

/* A dense tensor with a column of subscripts for each stored value. */
tensor __polylift_tensor_subscripts(tensor_place, tensor);

/* From such columns and their values, in any order. Those that repeat are added. */
tensor __polylift_tensor_from_entries(tensor_place, tensor_type, const int64_t *sizes,
                                      tensor subscripts, tensor values);

/* The tensors side by side along a dimension, in a format with the same type of values. A zero
 * is stored only if the bit of its tensor is set in `keeping`. */
tensor __polylift_tensor_join(tensor_place, tensor_type, int64_t dimension, int64_t keeping,
                              int64_t count, tensor *);
tensor __polylift_tensor_reshape(tensor_place, tensor_type, const int64_t *sizes, tensor);

/* The tensor must be the caller's own. */
void __polylift_tensor_insert(tensor_place, tensor, const int64_t *subscripts, const void *value);

/* The address of a stored value, or null. `find_latest` sees only the last waiting insertion. */
void *__polylift_tensor_find(tensor_place, tensor, const int64_t *subscripts);
void *__polylift_tensor_find_latest(tensor_place, tensor, const int64_t *subscripts);

/* arrays.c */

/* One of the tensor's arrays as MLIR lays it out, as a dense vector of that type. */
tensor __polylift_tensor_array(tensor_place, tensor_type, tensor, int64_t array, int64_t level);

/* From such arrays, level by level and the values last. */
tensor __polylift_tensor_assemble(tensor_place, tensor_type, const int64_t *sizes, tensor *arrays);

/* files.c: Matrix Market and FROSTT files. A negative size allows any. */

tensor __polylift_tensor_read(tensor_place, tensor_type, const int64_t *sizes, const char *path);
void __polylift_tensor_write(tensor_place, tensor, const char *path);
const char *__polylift_tensor_file_name(tensor_place, int64_t number);

/* print.c: as MLIR's runner prints. */

void __polylift_tensor_print_sparse(tensor_place, tensor);
void __polylift_tensor_print_vector(tensor_place, tensor);
void __polylift_tensor_print_memref(tensor_place, tensor, const char *heading);
void __polylift_tensor_print_text(tensor_place, const char *);
void __polylift_tensor_print_integer(tensor_place, int64_t, int64_t is_signed);
void __polylift_tensor_print_real(tensor_place, double);
double __polylift_tensor_clock(tensor_place);

/* Among these files. */

#pragma GCC visibility push(hidden)
extern const tensor_type plrt_tensor_words; /* a dense vector of 64-bit integers */
tensor plrt_tensor_blank(tensor_place, tensor_type, const int64_t *sizes); /* without arrays */
tensor plrt_tensor_scratch(tensor_place, int64_t count, int64_t bytes);
void *plrt_tensor_allocate(tensor_place, int64_t count, int64_t bytes, bool zeroed);
void plrt_tensor_sizes(tensor, int64_t *sizes);
void plrt_tensor_need_sizes(tensor_place, int64_t order, const int64_t *wanted,
                            const int64_t *sizes);
void plrt_tensor_need_status(tensor_place, int32_t status);
void plrt_tensor_settle(tensor_place, tensor);    /* applies the insertions, and makes the arrays */
tensor plrt_tensor_checked(tensor_place, tensor); /* takes one, and gives it in canonical form */
double plrt_tensor_real(tensor_type,
                        const void *); /* of a float, or of one part of a complex number */
int64_t plrt_tensor_integer(tensor_type, const void *);
#pragma GCC visibility pop

#endif
