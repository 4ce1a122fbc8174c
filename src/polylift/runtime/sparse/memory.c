/* The arrays of sparse results and temporaries.
 *
 * Filling fresh pages costs more than most sparse kernels do. So large arrays ask for huge pages,
 * and a few that were released are kept for the next call.
 */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sparse.h"

enum { HEADER_BYTES = 64, LARGE = 128 << 10, HUGE_PAGE = 2 << 20, KEPT_BLOCKS = 64 };
static const size_t MOST_KEPT_BYTES = (size_t)512 << 20;

struct header {
  size_t bytes; /* with the header */
};

/* No lock, so that a fork finds nothing held. A block is looked at only by whoever took it. */
static struct header *_Atomic kept[KEPT_BLOCKS];
static _Atomic size_t kept_sizes[KEPT_BLOCKS], kept_bytes;
static _Atomic unsigned next_victim;

static void unmap(struct header *block) {
  if (block) munmap(block, block->bytes);
}

static struct header *take(unsigned slot) {
  struct header *block = atomic_exchange(&kept[slot], NULL);
  if (block) kept_bytes -= block->bytes;
  return block;
}

static struct header *reuse(size_t bytes) {
  for (unsigned slot = 0; slot < KEPT_BLOCKS; slot++) {
    if (!kept[slot] || kept_sizes[slot] != bytes) continue;
    struct header *block = take(slot);
    if (block && block->bytes == bytes) return block;
    unmap(block);
  }
  return NULL;
}

static void keep(struct header *block) {
  size_t bytes = block->bytes;
  if (bytes > MOST_KEPT_BYTES / 2) return unmap(block);
  for (unsigned n = 0; n < KEPT_BLOCKS && kept_bytes + bytes > MOST_KEPT_BYTES; n++)
    unmap(take(next_victim++ % KEPT_BLOCKS));
  unsigned slot = 0;
  while (slot < KEPT_BLOCKS && kept[slot]) slot++;
  if (slot == KEPT_BLOCKS) slot = next_victim++ % KEPT_BLOCKS;
  kept_bytes += bytes;
  kept_sizes[slot] = bytes;
  struct header *old = atomic_exchange(&kept[slot], block);
  if (old) kept_bytes -= old->bytes;
  unmap(old);
}

static struct header *map(size_t bytes) {
  void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  if (bytes >= HUGE_PAGE) madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

void *__polylift_sparse_allocate(int64_t count, int64_t element_bytes, int32_t zeroed) {
  int64_t wanted;
  if (count < 0 || __builtin_mul_overflow(count, element_bytes, &wanted) || wanted > INT64_MAX / 2)
    return NULL;
  /* Four sizes to each doubling, so that arrays of similar lengths can share a block. */
  size_t bytes = wanted + HEADER_BYTES;
  size_t step = bytes < LARGE ? HEADER_BYTES : (size_t)1 << (61 - __builtin_clzll(bytes));
  bytes = (bytes + step - 1) / step * step;
  struct header *block = bytes < LARGE ? aligned_alloc(HEADER_BYTES, bytes) : reuse(bytes);
  if (block && zeroed) memset((char *)block + HEADER_BYTES, 0, wanted);
  if (!block && (bytes < LARGE || !(block = map(bytes)))) return NULL;
  block->bytes = bytes;
  return (char *)block + HEADER_BYTES;
}

void __polylift_sparse_release(void *array) {
  if (!array) return;
  struct header *block = (struct header *)((char *)array - HEADER_BYTES);
  if (block->bytes < LARGE) free(block);
  else keep(block);
}

void __polylift_sparse_release_tensor(struct sparse_tensor *tensor, uint64_t kinds) {
  __polylift_sparse_release(tensor->values);
  tensor->values = NULL;
  for (unsigned n = 0; n < sparse_level_count(kinds); n++) {
    struct sparse_level *level = &tensor->levels[n];
    __polylift_sparse_release(level->positions);
    __polylift_sparse_release(level->coordinates);
    level->positions = level->coordinates = NULL;
  }
}
