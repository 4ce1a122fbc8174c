/* Appends a line to the file POLYLIFT_PROFILE for each launch, which then runs alone:
 *
 *   symbol nanoseconds is_coarsened before after
 *
 * The last two are fingerprints of the allocations that its arguments point into. Reading those
 * is slow, so they are taken for a kernel's launches number 1, 2, 4, 8 and so on, and are else 0.
 */
#define _GNU_SOURCE
#include "profile.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_WORDS = 1 << 17, MOST_ALLOCATIONS = 64 };

struct count {
  struct count *next;
  const polylift_kernel *kernel;
  uint64_t launches;
};

static int output = -1;
static struct count *counts;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER; /* held while a launch is measured */

static void open_output(void) {
  const char *path = secure_getenv("POLYLIFT_PROFILE");
  if (!path || !*path) return;
  output = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (output < 0) plrt_fatal("cannot write POLYLIFT_PROFILE, '%s'", path);
}

static uint64_t count_launch(const polylift_kernel *kernel) {
  struct count *count = counts;
  while (count && count->kernel != kernel) count = count->next;
  if (!count) {
    count = plrt_new(sizeof *count);
    *count = (struct count){counts, kernel, 0};
    counts = count;
  }
  return ++count->launches;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  return hash ^ hash >> 29;
}

static uint64_t add_contents(uint64_t hash, struct allocation allocation, uint64_t *words) {
  for (size_t done = 0; done < allocation.bytes; done += CHUNK_WORDS * sizeof *words) {
    size_t bytes = smaller(allocation.bytes - done, CHUNK_WORDS * sizeof *words);
    words[(bytes - 1) / sizeof *words] = 0;
    if (cudaMemcpy(words, allocation.start + done, bytes, cudaMemcpyDefault)) break;
    for (size_t i = 0; i * sizeof *words < bytes; i++) hash = mix(hash, words[i]);
  }
  return hash;
}

/* Any aligned word of a parameter may be a pointer, since structs hold them too. */
static uint64_t fingerprint(const struct measurement *measurement) {
  const polylift_kernel *kernel = measurement->kernel;
  uint64_t hash = 1, *words = plrt_new(CHUNK_WORDS * sizeof *words);
  const char *seen[MOST_ALLOCATIONS];
  unsigned count = 0;
  for (uint32_t i = 0; i < kernel->parameter_count; i++) {
    for (uint32_t at = 0; at + sizeof(void *) <= kernel->parameter_sizes[i]; at += sizeof(void *)) {
      struct allocation allocation;
      void *pointer;
      memcpy(&pointer, (char *)measurement->args[i] + at, sizeof pointer);
      if (count == MOST_ALLOCATIONS || !plrt_find_allocation(pointer, &allocation)) continue;
      unsigned earlier = 0;
      while (earlier < count && seen[earlier] != allocation.start) earlier++;
      if (earlier < count) continue;
      seen[count++] = allocation.start;
      hash = add_contents(hash, allocation, words);
    }
  }
  free(words);
  return count ? hash | 1 : 0;
}

bool plrt_start_measuring(struct measurement *measurement, const void *stub) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_output);
  if (output < 0) return false;
  /* Asking about the kernel loads its code, which must not count as running it. */
  struct cudaFuncAttributes unused;
  if (cudaFuncGetAttributes(&unused, stub) || cudaDeviceSynchronize()) return false;
  if (cudaEventCreate(&measurement->start) || cudaEventCreate(&measurement->end)) return false;
  pthread_mutex_lock(&turn);
  uint64_t number = count_launch(measurement->kernel);
  measurement->before = number & (number - 1) ? 0 : fingerprint(measurement);
  cudaEventRecord(measurement->start, measurement->stream);
  return true;
}

void plrt_finish_measuring(struct measurement *measurement, bool is_coarsened) {
  float milliseconds;
  if (!cudaEventRecord(measurement->end, measurement->stream) &&
      !cudaEventSynchronize(measurement->end) &&
      !cudaEventElapsedTime(&milliseconds, measurement->start, measurement->end)) {
    unsigned long long before = measurement->before, after = before ? fingerprint(measurement) : 0;
    dprintf(output, "%s %llu %d %llx %llx\n", measurement->kernel->symbol,
            (unsigned long long)(milliseconds * 1e6), is_coarsened, before, after);
  }
  pthread_mutex_unlock(&turn);
  cudaEventDestroy(measurement->start);
  cudaEventDestroy(measurement->end);
}
