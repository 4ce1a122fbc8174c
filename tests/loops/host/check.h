/* Prints a digest of every byte of a result, so that two builds of a program can be compared. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline, unused)) static void show(const char *name, const void *data, size_t bytes) {
  unsigned long long digest = 14695981039346656037ull;
  for (size_t i = 0; i < bytes; i++) digest = (digest ^ ((const unsigned char *)data)[i]) * 1099511628211ull;
  printf("%s %016llx\n", name, digest);
}

__attribute__((noinline, unused)) static double *filled(double *values, size_t count) {
  static unsigned state = 1;
  for (size_t i = 0; i < count; i++) values[i] = (state = state * 1664525 + 1013904223) / 4e9 - 0.5;
  return values;
}

__attribute__((noinline, unused)) static double *fresh(size_t count) {
  return filled((double *)malloc(count * sizeof(double) + 1), count);
}

/* Keeps a size from becoming a constant. */
__attribute__((noinline, unused)) static int unknown(int value) {
  volatile int hidden = value;
  return hidden;
}
