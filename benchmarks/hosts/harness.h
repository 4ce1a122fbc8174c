/* Files and timing, shared by the CUDA and OpenCL hosts so that both are measured alike. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(1);
}

/* The contents are followed by a zero byte, which `size` leaves out. */
static inline char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) fail(path, "cannot open");
  *size = (size_t)ftell(file);
  rewind(file);
  char *data = (char *)calloc(*size + 1, 1);
  if (!data || fread(data, 1, *size, file) != *size) fail(path, "cannot read");
  fclose(file);
  return data;
}

static inline void write_result(const char *input_path, const void *data, size_t size) {
  char path[256];
  snprintf(path, sizeof path, "%s.result", input_path);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(data, 1, size, file) != size || fclose(file)) fail(path, "cannot write");
}

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Warm up for a fifth of `seconds`, then sample for `seconds`, three times at least.
   A sample is the mean of `batch` launches; each is printed in seconds, on a line of its own. */
static inline void time_launches(void (*launch_and_wait)(void), double seconds, int batch) {
  enum { MOST_SAMPLES = 100000 };
  static double samples[MOST_SAMPLES];
  double start = now();
  do launch_and_wait();
  while (now() - start < seconds / 5);

  int count = 0;
  for (start = now(); count < MOST_SAMPLES && (count < 3 || now() - start < seconds);) {
    double before = now();
    for (int i = 0; i < batch; i++) launch_and_wait();
    samples[count++] = (now() - before) / batch;
  }
  for (int i = 0; i < count; i++) printf("%.9g\n", samples[i]);
}
