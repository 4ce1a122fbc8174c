/* `sparse_tensor.new` and `sparse_tensor.out`, for programs that run with no Python present.
 *
 * MLIR's FROSTT files open with two more lines: the order and the count, then the sizes.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tensor.h"

enum { MOST_WORDS = SPARSE_MOST_LEVELS + 3 };

struct reader {
  tensor_place where;
  const char *path;
  tensor_type type;
  char *rest, *words[MOST_WORDS];
  int64_t line, word_count;
  int64_t sizes[SPARSE_MOST_LEVELS], count, capacity, parts; /* the numbers in a value */
  bool sized, array, mirrored, skew, conjugated;
  tensor subscripts, values;
};

_Noreturn static void refuse(const struct reader *r, const char *problem) {
  __polylift_tensor_fail(r->where, "%s:%ld: %s", r->path, r->line, problem);
}

static tensor read_text(tensor_place where, const char *path) {
  FILE *file = path ? fopen(path, "rb") : NULL;
  if (!file) __polylift_tensor_fail(where, "cannot read %s: %s", path, strerror(errno));
  char *text = NULL;
  size_t capacity = 0;
  ssize_t length = getdelim(&text, &capacity, '\0', file);
  bool whole = feof(file);
  fclose(file);
  tensor copy = plrt_tensor_scratch(where, length + 2, 1);
  *(char *)mempcpy(copy->record.values, text ?: "", length > 0 ? length : 0) = '\0';
  free(text);
  if (!whole) __polylift_tensor_fail(where, "%s is not a text file", path);
  return copy;
}

static bool next_line(struct reader *r, bool with_comments) {
  while (r->rest) {
    char *line = strsep(&r->rest, "\n"), *state;
    r->line++;
    r->word_count = 0;
    for (char *word; r->word_count < MOST_WORDS && (word = strtok_r(line, " \t\r", &state));) {
      r->words[r->word_count++] = word;
      line = NULL;
    }
    if (r->word_count && (with_comments || !strchr("%#", r->words[0][0]))) return true;
  }
  r->word_count = 0;
  return false;
}

static int64_t natural(const struct reader *r, const char *word) {
  char *end;
  errno = 0;
  int64_t number = strtoll(word, &end, 10);
  if (*end || errno || number < 0) refuse(r, "expected a size or a coordinate");
  return number;
}

static void read_sizes(struct reader *r, int64_t words) {
  if (!next_line(r, false) || r->word_count != words) refuse(r, "expected the sizes");
  for (int64_t d = 0; d < r->type->order; d++) r->sizes[d] = natural(r, r->words[d]);
  r->sized = true;
}

static int choice(const struct reader *r, int word, const char *const *known, int count) {
  for (int n = 0; n < count; n++)
    if (word < r->word_count && !strcasecmp(r->words[word], known[n])) return n;
  refuse(r, "this header is not Matrix Market's");
}

static void read_market_header(struct reader *r) {
  static const char *const layouts[] = {"coordinate", "array"};
  static const char *const fields[] = {"pattern", "real", "complex", "integer", "double"};
  static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian"};
  next_line(r, true);
  int field = choice(r, 3, fields, 5), symmetry = choice(r, 4, symmetries, 4);
  r->array = choice(r, 2, layouts, 2);
  r->parts = field > 2 ? 1 : field;
  r->mirrored = symmetry, r->skew = symmetry == 2, r->conjugated = symmetry == 3;
  if (r->type->order != 2) refuse(r, "this is a matrix, and the tensor is not");
  if (r->parts == 2 && r->type->number != TENSOR_COMPLEX) refuse(r, "the values are complex");
  read_sizes(r, 3 - r->array);
  int64_t rows = r->sizes[0];
  if (r->mirrored && rows != r->sizes[1]) refuse(r, "a symmetric matrix must be square");
  if (!r->array) r->count = natural(r, r->words[2]);
  else if (__builtin_mul_overflow(rows, r->sizes[1], &r->count)) refuse(r, "this is too large");
  else if (r->mirrored) r->count = (r->count - rows) / 2 + (r->skew ? 0 : rows);
}

/* A first line of two numbers is the header, unless the next too is an entry of a vector. */
static bool has_frostt_header(const struct reader *r) {
  tensor copy = plrt_tensor_scratch(r->where, strlen(r->rest) + 1, 1);
  struct reader ahead = {.rest = strcpy(copy->record.values, r->rest)};
  bool found = next_line(&ahead, false) && ahead.word_count == 2;
  if (found && r->type->order == 1) found = next_line(&ahead, false) && ahead.word_count == 1;
  __polylift_tensor_release(copy);
  return found;
}

static void read_frostt_header(struct reader *r) {
  r->parts = -1;
  if (!has_frostt_header(r)) return;
  next_line(r, false);
  if (natural(r, r->words[0]) != r->type->order) refuse(r, "the tensor has another order");
  r->count = natural(r, r->words[1]);
  read_sizes(r, r->type->order);
}

static double real(const struct reader *r, const char *word) {
  char *end;
  double number = strtod(word, &end);
  if (*end) refuse(r, "expected a number");
  return number;
}

static void add_entry(struct reader *r, const int64_t *at, char **words, int64_t parts,
                      bool mirror) {
  int64_t n = r->values->record.levels[0].count++, bytes = r->type->value_bytes;
  for (int64_t d = 0; d < r->type->order; d++)
    ((int64_t *)r->subscripts->record.values)[d * r->capacity + n] = at[mirror ? 1 - d : d];
  char *to = (char *)r->values->record.values + n * bytes, *end;
  int sign = mirror && r->skew ? -1 : 1, complex = r->type->number == TENSOR_COMPLEX;
  double number[] = {sign * (parts ? real(r, words[0]) : 1), parts > 1 ? real(r, words[1]) : 0};
  number[1] *= mirror && r->conjugated ? -1 : sign;
  if (r->type->number > TENSOR_UNSIGNED) {
    float narrow[] = {number[0], number[1]};
    memcpy(to, bytes >> complex == 4 ? (void *)narrow : number, bytes);
    return;
  }
  uint64_t integer = sign * strtoull(parts ? words[0] : "1", &end, 10);
  if (*end && !(number[0] > -0x1p63 && number[0] < 0x1p63)) refuse(r, "expected an integer");
  if (*end) integer = (int64_t)number[0];
  memcpy(to, &integer, bytes);
}

static void read_entries(struct reader *r) {
  int64_t order = r->type->order, at[SPARSE_MOST_LEVELS] = {r->skew}, seen = 0;
  for (; next_line(r, false); seen++) {
    int64_t first = r->array ? 0 : order, parts = r->word_count - first;
    int64_t most = 1 + (r->type->number == TENSOR_COMPLEX);
    if (r->sized && seen == r->count) refuse(r, "there are more entries than the header says");
    if (r->parts < 0 ? parts < 1 || parts > most : parts != r->parts)
      refuse(r, "this entry has too few or too many numbers");
    for (int64_t d = 0; d < first; d++) {
      at[d] = natural(r, r->words[d]) - 1;
      if (!r->sized && at[d] >= r->sizes[d]) r->sizes[d] = at[d] + 1;
      if (at[d] < 0 || at[d] >= r->sizes[d]) refuse(r, "a coordinate is out of range");
    }
    if (!r->array || !parts || real(r, r->words[0]) || real(r, r->words[parts - 1])) {
      add_entry(r, at, r->words + first, parts, false);
      if (r->mirrored && at[0] != at[1]) add_entry(r, at, r->words + first, parts, true);
    }
    if (r->array && ++at[0] == r->sizes[0]) at[1]++, at[0] = r->mirrored ? at[1] + r->skew : 0;
  }
  if (r->sized && seen < r->count) refuse(r, "the file ends before its last entry");
}

tensor __polylift_tensor_read(tensor_place where, tensor_type type, const int64_t *wanted,
                              const char *path) {
  tensor text = read_text(where, path);
  struct reader r = {where, path, type, text->record.values, .capacity = 1};
  for (const char *c = r.rest; (c = strchr(c, '\n')); c++) r.capacity++;
  if (!strncasecmp(r.rest, "%%MatrixMarket", 14)) read_market_header(&r);
  else read_frostt_header(&r);
  r.capacity <<= r.mirrored;
  r.subscripts = plrt_tensor_scratch(where, r.capacity, 8 * type->order);
  r.values = plrt_tensor_scratch(where, r.capacity, type->value_bytes);
  r.values->record.levels[0].count = 0;
  read_entries(&r);
  int64_t count = tensor_count(r.values), *columns = r.subscripts->record.values;
  for (int64_t d = 0; d < type->order; d++) {
    memmove(columns + d * count, columns + d * r.capacity, 8 * count);
    if (!r.sized && r.sizes[d] < wanted[d]) r.sizes[d] = wanted[d];
  }
  plrt_tensor_need_sizes(where, type->order, wanted, r.sizes);
  __polylift_tensor_release(text);
  tensor t = __polylift_tensor_from_entries(where, type, r.sizes, r.subscripts, r.values);
  __polylift_tensor_release(r.subscripts);
  __polylift_tensor_release(r.values);
  return t;
}

/* With the fewest digits, from the usual six on, that read back as the same number. */
static void write_real(FILE *file, tensor_type type, const char *value) {
  double number = plrt_tensor_real(type, value);
  bool narrow = type->value_bytes >> (type->number == TENSOR_COMPLEX) < 8;
  char text[32];
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, number);
    if ((narrow ? strtof(text, NULL) : strtod(text, NULL)) == number) break;
  }
  fputs(text, file);
}

void __polylift_tensor_write(tensor_place where, tensor t, const char *path) {
  tensor_type type = t->type;
  tensor subscripts = __polylift_tensor_subscripts(where, t);
  int64_t sizes[SPARSE_MOST_LEVELS], count = tensor_count(t), *columns = subscripts->record.values;
  FILE *file = !path ? NULL : *path ? fopen(path, "w") : stdout;
  if (!file) __polylift_tensor_fail(where, "cannot write %s: %s", path, strerror(errno));
  plrt_tensor_sizes(t, sizes);
  fprintf(file, "# extended FROSTT format\n%ld %ld\n", type->order, count);
  for (int64_t d = 0; d < type->order; d++)
    fprintf(file, d + 1 < type->order ? "%ld " : "%ld\n", sizes[d]);
  for (int64_t n = 0; n < count; n++) {
    const char *value = tensor_value(t, n);
    for (int64_t d = 0; d < type->order; d++) fprintf(file, "%ld ", columns[d * count + n] + 1);
    if (type->number <= TENSOR_UNSIGNED) fprintf(file, "%ld", plrt_tensor_integer(type, value));
    else write_real(file, type, value);
    if (type->number == TENSOR_COMPLEX) {
      fputc(' ', file);
      write_real(file, type, value + type->value_bytes / 2);
    }
    fputc('\n', file);
  }
  __polylift_tensor_release(subscripts);
  if (ferror(file) | (file == stdout ? fflush(file) : fclose(file)))
    __polylift_tensor_fail(where, "cannot write %s: %s", path, strerror(errno));
}

const char *__polylift_tensor_file_name(tensor_place where, int64_t number) {
  char name[32];
  snprintf(name, sizeof name, "TENSOR%ld", number);
  const char *path = getenv(name);
  if (!path) __polylift_tensor_fail(where, "set the environment variable %s to a file", name);
  return path;
}
