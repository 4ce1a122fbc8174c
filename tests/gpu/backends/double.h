/* A pretend GPU, under the test doubles of the CUDA driver and of HIP.
 *
 * It is as unhelpful as a real one may be: the host cannot touch its memory, and work runs only
 * when something waits for it. Its kernels are twins, in C, of those that the tests compile.
 *
 *   DOUBLE_LOG=FILE        gets the name of each call
 *   DOUBLE_FAIL=NAME:CODE  makes that function return the code
 */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { INVALID = 1, NO_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600, ASSERTION = 710 };
enum { MOST = 4096, TOTAL_MEMORY = 1 << 30, PER_THREAD = 2 };

static int sticky;

static int called(const char *name) {
  const char *log = getenv("DOUBLE_LOG"), *fail = getenv("DOUBLE_FAIL");
  FILE *file = log ? fopen(log, "a") : NULL;
  if (file) fprintf(file, "%s\n", name), fclose(file);
  size_t length = strlen(name);
  return fail && !strncmp(fail, name, length) && fail[length] == ':' ? atoi(fail + length + 1) : 0;
}

#define CALLED() for (int code = called(__func__); code;) return code

#define DEMAND(condition) \
  if (!(condition)) fprintf(stderr, "%s: %s\n", __func__, #condition), abort()

/* Memory. */

static struct range {
  char *start;
  size_t bytes;
  enum kind { UNUSED, DEVICE, MANAGED, PINNED, REGISTERED } kind;
} ranges[MOST];
static size_t range_count, used_bytes;

static struct range *range_of(const void *pointer) {
  for (struct range *r = ranges; r < ranges + range_count; r++)
    if (r->kind && (size_t)((char *)pointer - r->start) < r->bytes) return r;
  return NULL;
}

static int allocate(void *result, size_t bytes, enum kind kind) {
  if (bytes > TOTAL_MEMORY - used_bytes) return NO_MEMORY;
  char *start = *(char **)result;
  if (kind != REGISTERED) {
    start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(start, 0x55, bytes);
    if (kind == DEVICE) mprotect(start, bytes, PROT_NONE);
  }
  used_bytes += bytes;
  ranges[range_count++] = (struct range){start, bytes, kind};
  memcpy(result, &start, sizeof start);
  return 0;
}

static int release(void *start, enum kind kind) {
  struct range *r = range_of(start);
  DEMAND(r && r->start == start && (r->kind == kind || (r->kind == MANAGED && kind == DEVICE)));
  if (kind != REGISTERED) munmap(start, r->bytes);
  used_bytes -= r->bytes;
  r->kind = UNUSED;
  return 0;
}

static void protect(int access) {
  for (struct range *r = ranges; r < ranges + range_count; r++)
    if (r->kind == DEVICE) mprotect(r->start, r->bytes, access);
}

/* A kernel can reach nothing else. */
static void *reach(void *pointer) {
  DEMAND(range_of(pointer));
  return pointer;
}

/* Modules and kernels. */

struct variables {
  int counters[4];
  float factor;
  int *shared_total;
  void *state;
};

struct module {
  const char *image;
  struct variables *variables;
};

struct work;

static const struct twin {
  const char *name;
  void (*run)(struct work *);
  size_t sizes[5];
} twins[];

struct function {
  const struct twin *twin;
  struct module *module;
  int allowed_shared;
};

struct box {
  char *start;
  size_t pitch, slice;
};

static struct work {
  void *stream;
  bool is_done;
  struct work *awaited;
  void (*run)(struct work *);
  struct box to, from;
  size_t extent[3];
  int value;
  void (*callback)(void *, int, void *);
  void *data;
  struct function *function;
  unsigned grid[3], block[3], shared;
  _Alignas(8) char args[5][32];
} works[MOST];
static size_t work_count;

#define ARG(type, i) (*(type *)w->args[i])

static void add_index(struct work *w) {
  for (int i = 0; i < ARG(int, 1) && i < (int)(w->grid[0] * w->block[0]); i++)
    (i ? ARG(int *, 0) : (int *)reach(ARG(int *, 0)))[i] += i;
}

static void number_cells(struct work *w) {
  size_t *volume = &ARG(size_t, 0);
  for (unsigned z = 0; z < w->grid[1]; z++)
    for (unsigned y = 0; y < w->grid[0]; y++)
      for (unsigned x = 0; x < w->block[0]; x++)
        ((int *)(volume[0] + (z * volume[3] + y) * volume[1]))[x] = 10000 * z + 100 * y + x;
}

static void use_variables(struct work *w) {
  struct variables *v = w->function->module->variables;
  for (unsigned t = 0; t < w->block[0]; t++) v->counters[t] *= (int)v->factor;
  *(int *)reach(v->shared_total) += w->block[0];
}

static void append_digit(struct work *w) {
  int *number = reach(ARG(int *, 0));
  *number = 10 * *number + ARG(int, 1);
}

static void last_shared_word(struct work *w) {
  DEMAND(w->shared >= 4u * ARG(int, 1));
  *ARG(int *, 0) = ARG(int, 1);
}

static void follow(struct work *w) { *(int *)reach(*(int **)reach(ARG(void *, 0))) += 7; }

static void saxpy(struct work *w) {
  float *x = reach(ARG(float *, 2)), *y = reach(ARG(float *, 3));
  for (int i = 0; i < ARG(int, 0); i++) y[i] += ARG(float, 1) * x[i];
}

static void say(struct work *w); /* each vendor prints in its own way */

static const struct twin twins[] = {
    {"add_index", add_index, {8, 4}},
    {"number_cells", number_cells, {32}},
    {"use_variables", use_variables, {0}},
    {"append_digit", append_digit, {8, 4}},
    {"last_shared_word", last_shared_word, {8, 4}},
    {"follow", follow, {8}},
    {"saxpy", saxpy, {4, 4, 8, 8}},
    {"say", say, {4}},
    {NULL, NULL, {0}},
};

static int load(void *result, const char *image) {
  struct module *module = calloc(1, sizeof *module);
  module->image = image;
  allocate(&module->variables, sizeof *module->variables, DEVICE);
  protect(PROT_READ | PROT_WRITE);
  *module->variables = (struct variables){{1, 2, 3, 4}, 0, NULL, NULL};
  protect(PROT_NONE);
  memcpy(result, &module, sizeof module);
  return 0;
}

static bool defines(const struct module *module, const char *symbol);

static int find_function(void *result, struct module *module, const char *symbol) {
  const struct twin *twin = twins;
  while (twin->name && !strstr(symbol, twin->name)) twin++;
  if (!twin->name || !defines(module, symbol)) return NOT_FOUND;
  struct function *function = malloc(sizeof *function);
  *function = (struct function){twin, module, 48 << 10};
  memcpy(result, &function, sizeof function);
  return 0;
}

static int find_variable(void *result, struct module *module, const char *symbol) {
  struct variables *v = module->variables;
  void *found = !strcmp(symbol, "counters")                   ? (void *)v->counters
                : !strcmp(symbol, "factor")                   ? (void *)&v->factor
                : !strcmp(symbol, "shared_total")             ? (void *)&v->shared_total
                : !strcmp(symbol, "__polylift_state_address") ? (void *)&v->state
                                                              : NULL;
  memcpy(result, &found, sizeof found);
  return found && defines(module, symbol) ? 0 : NOT_FOUND;
}

/* Streams and events. The default stream is null. */

struct stream {
  bool is_blocking;
};

struct event {
  struct work *mark;
};

static int create(void *result, size_t bytes, bool is_blocking) {
  struct stream *handle = calloc(1, bytes);
  handle->is_blocking = is_blocking;
  memcpy(result, &handle, sizeof handle);
  return 0;
}

static bool blocks(const struct stream *stream) {
  return (uintptr_t)stream <= PER_THREAD || stream->is_blocking;
}

static bool orders(const void *a, const void *b) {
  return a == b || (!a && blocks(b)) || (!b && blocks(a));
}

static void complete(struct work *w) {
  if (!w || w->is_done) return;
  for (struct work *earlier = works; earlier < w; earlier++)
    if (orders(earlier->stream, w->stream)) complete(earlier);
  complete(w->awaited);
  protect(w->callback ? PROT_NONE : PROT_READ | PROT_WRITE);
  if (w->callback) w->callback(w->stream, sticky, w->data);
  if (w->run && !sticky) w->run(w);
  protect(PROT_NONE);
  w->is_done = true;
}

static struct work *submit(void *stream, struct work work) {
  DEMAND(work_count < MOST);
  work.stream = stream;
  works[work_count] = work;
  return &works[work_count++];
}

static int wait_for(void *stream, bool all, bool blocking) {
  for (struct work *w = works; w < works + work_count; w++) {
    if (w->is_done || !(all || w->stream == stream || (!stream && blocks(w->stream)))) continue;
    if (!blocking) return NOT_READY;
    complete(w);
  }
  return sticky;
}

static int wait_for_event(struct event *event, bool blocking) {
  if (blocking) complete(event->mark);
  return event->mark && !event->mark->is_done ? NOT_READY : sticky;
}

static int elapsed(float *milliseconds, struct event *start, struct event *end) {
  *milliseconds = end->mark - start->mark;
  return wait_for_event(start, false) ?: wait_for_event(end, false);
}

static void transfer(struct work *w) {
  for (size_t z = 0; z < w->extent[2]; z++)
    for (size_t y = 0; y < w->extent[1]; y++) {
      char *to = w->to.start + z * w->to.slice + y * w->to.pitch;
      if (w->from.start)
        memmove(to, w->from.start + z * w->from.slice + y * w->from.pitch, w->extent[0]);
      else
        memset(reach(to), w->value, w->extent[0]);
    }
}

static struct work *move(void *stream, struct box to, struct box from, int value, size_t width,
                         size_t height, size_t depth) {
  return submit(stream, (struct work){.run = transfer, .to = to, .from = from, .value = value,
                                      .extent = {width, height, depth}});
}

#define BOX(start, pitch) ((struct box){(char *)(start), pitch, 0})

static int launch(struct function *function, const unsigned shape[7], void *stream, void **args) {
  if ((int)shape[6] > function->allowed_shared) return INVALID;
  struct work *w = submit(stream, (struct work){.run = function->twin->run, .function = function});
  memcpy(w->grid, shape, sizeof w->grid);
  memcpy(w->block, shape + 3, sizeof w->block);
  w->shared = shape[6];
  for (int i = 0; function->twin->sizes[i]; i++)
    memcpy(w->args[i], args[i], function->twin->sizes[i]);
  return 0;
}
