/* Guarded buffers and hashes for the random loop nests. */

#include "loop_harness.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The guard is wider than a row or two of a matrix, so that a stray row cannot step over it. */
enum { GUARD_BYTES = 1 << 20, MOST_BUFFERS = 64, HANG_SECONDS = 120 };

static const size_t element_bytes[] = {8, 4, 4, 4, 4, 2, 1, 1};

static struct buffer {
  char *mapping, *elements;
  size_t room, count;
  enum kind kind;
} buffers[MOST_BUFFERS];
static int buffer_count;
static uint64_t hash;

static void mix(uint64_t bits) {
  hash = (hash ^ bits) * 0x9e3779b97f4a7c15u + 1;
  hash ^= hash >> 29;
}

void keep_integer(long value) { mix((uint64_t)value); }

void keep_real(double value) {
  uint64_t bits = 1; /* for every NaN: compilers differ in the sign and payload */
  if (!isnan(value)) memcpy(&bits, &value, sizeof bits);
  mix(bits);
}

static void fill(const struct buffer *b, uint64_t state) {
  for (size_t i = 0; i < b->count; i++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    int32_t bits = (int32_t)(state >> 32);
    double real = bits / 2147483647.0;
    switch (b->kind) {
    case DOUBLE: ((double *)b->elements)[i] = real; break;
    case FLOAT: ((float *)b->elements)[i] = (float)real; break;
    case UNSIGNED: ((int32_t *)b->elements)[i] = bits; break;
    case SMALL: ((int32_t *)b->elements)[i] = bits >> 27; break;
    case SUM: ((int32_t *)b->elements)[i] = bits >> 20; break;
    case SHORT: ((int16_t *)b->elements)[i] = (int16_t)(bits >> 16); break;
    default: b->elements[i] = (char)(bits >> 24);
    }
  }
}

void *buffer(enum kind kind, size_t count, enum edge edge) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = count * element_bytes[kind];
  size_t room = (bytes + page - 1) / page * page;
  char *mapping = mmap(NULL, room + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer_count == MOST_BUFFERS || mapping == MAP_FAILED ||
      mprotect(mapping + GUARD_BYTES, room, PROT_READ | PROT_WRITE)) {
    fputs("no room for a buffer\n", stderr);
    exit(1);
  }
  char *elements = mapping + GUARD_BYTES + (edge == END ? room - bytes : 0);
  struct buffer *b = &buffers[buffer_count++];
  *b = (struct buffer){mapping, elements, room, count, kind};
  fill(b, count * 977 + (uint64_t)buffer_count);
  return elements;
}

static void mix_bytes(const char *first, const char *end) {
  while (first < end) mix((unsigned char)*first++);
}

void report(const char *call) {
  for (struct buffer *b = buffers; b < buffers + buffer_count; b++) {
    const char *room = b->mapping + GUARD_BYTES;
    const char *end = b->elements + b->count * element_bytes[b->kind];
    if (b->kind == DOUBLE)
      for (size_t i = 0; i < b->count; i++) keep_real(((double *)b->elements)[i]);
    else if (b->kind == FLOAT)
      for (size_t i = 0; i < b->count; i++) keep_real(((float *)b->elements)[i]);
    else
      mix_bytes(b->elements, end);
    /* A store past the unguarded edge shows here. */
    mix_bytes(room, b->elements);
    mix_bytes(end, room + b->room);
    munmap(b->mapping, b->room + 2 * GUARD_BYTES);
  }
  printf("%s: %016llx\n", call, (unsigned long long)hash);
  fflush(stdout);
  buffer_count = 0;
  hash = 0;
}

void isolate(const char *name, void (*calls)(void)) {
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    alarm(HANG_SECONDS);
    calls();
    exit(0);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) < 0) {
    perror(name);
    exit(1);
  }
  if (status)
    printf("%s died: %s\n", name, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit");
}
