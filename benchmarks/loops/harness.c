/* Run a program once. Print its seconds and a hash of all its arrays.
   With an argument, also write the arrays to that file, one after another. */

#include "harness.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_ARRAYS = 16 };

static const size_t element_bytes[] = {sizeof(float), sizeof(double), sizeof(int), sizeof(long)};

static struct {
  char *start;
  size_t bytes;
} arrays[MOST_ARRAYS];
static int array_count;
static double seconds;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void start_clock(void) { seconds = -now(); }
void stop_clock(void) { seconds += now(); }

void *array(void *storage, enum type type, size_t count, size_t stride, double lift) {
  static uint64_t state = 1;
  size_t bytes = count * element_bytes[type];
  if (array_count == MOST_ARRAYS || (!storage && !(storage = malloc(bytes)))) {
    fputs("no room for an array\n", stderr);
    exit(1);
  }
  arrays[array_count].start = storage;
  arrays[array_count++].bytes = bytes;
  for (size_t i = 0, lifted = 0; i < count; i++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    double value = (double)(state >> 11) * 0x1p-53;
    if (i == lifted) {
      value += lift;
      lifted += stride;
    }
    switch (type) {
    case FLOAT: ((float *)storage)[i] = (float)value; break;
    case DOUBLE: ((double *)storage)[i] = value; break;
    case INT: ((int *)storage)[i] = (int)(value * 10000); break;
    case LONG: ((long *)storage)[i] = (long)(value * 10000); break;
    }
  }
  return storage;
}

int main(int argc, char **argv) {
  problem();

  uint64_t hash = 0;
  for (int a = 0; a < array_count; a++)
    for (size_t at = 0; at < arrays[a].bytes; at += sizeof(uint32_t)) {
      uint32_t word;
      memcpy(&word, arrays[a].start + at, sizeof word);
      hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
      hash ^= hash >> 29;
    }
  printf("%.9f %016llx\n", seconds, (unsigned long long)hash);

  if (argc > 1) {
    FILE *file = fopen(argv[1], "wb");
    for (int a = 0; file && a < array_count; a++) fwrite(arrays[a].start, 1, arrays[a].bytes, file);
    if (!file || ferror(file) || fclose(file)) {
      perror(argv[1]);
      return 1;
    }
  }
  return 0;
}
