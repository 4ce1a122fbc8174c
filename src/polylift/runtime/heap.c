/* Allocates device memory on the CPU.
 *
 * GPU programs get away with reaching a little outside their arrays, so every block has unused
 * bytes after it and readable ones on both sides, and no bookkeeping is stored near it. Sizes are
 * rounded up to classes, eight to a doubling. Small blocks are cut from arenas and large ones have
 * their own mapping; freed blocks of both kinds wait in a list for their class.
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

#include "machine.h"
#include "state.h"

enum {
  ALIGNMENT = 256,
  SLACK = 256,
  MARGIN = 1 * MB, /* readable, on both sides of a mapping */
  HUGE_PAGE = 2 * MB,
  LARGE = 4 * MB,
  ARENA = 64 * MB,
  /* Arrays that start at one offset in a page compete for cache sets, and their loads and stores
   * alias. Steps of 7/16 of a page keep any few in a row far apart. */
  STAGGERED = 16 * KB,
  STAGGER_PAGE = 4 * KB,
  STAGGER_STEP = 7 * ALIGNMENT,
  STAGGER_COUNT = 16,
  LARGE_STAGGER_STEP = 2 * STAGGER_PAGE + STAGGER_STEP,
};

struct free_block {
  struct free_block *next;
  char *start;
};

struct size_class {
  size_t bytes;
  unsigned index; /* SIZE_CLASSES or more if blocks are too large to keep */
};

static struct size_class class_of(size_t bytes) {
  size_t last = (bytes + SLACK - 1) / ALIGNMENT;
  unsigned shift = last < 16 ? 0 : 60 - __builtin_clzll(last);
  size_t step = last >> shift;
  return (struct size_class){(step + 1) * ALIGNMENT << shift, 8 * shift + step};
}

size_t plrt_heap_capacity(void) {
  struct heap *heap = &this_process()->heap;
  if (!heap->machine_bytes) heap->machine_bytes = plrt_usable_memory();
  return heap->machine_bytes;
}

/* `bytes`, a multiple of HUGE_PAGE, that start on a huge page and lie between margins. */
static char *map(size_t bytes) {
  size_t padded = bytes + 2 * MARGIN + HUGE_PAGE;
  char *mapping = mmap(NULL, padded, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  char *start = (char *)round_up((uintptr_t)mapping + MARGIN, HUGE_PAGE);
  char *low = start - MARGIN, *high = start + bytes + MARGIN;
  if (low > mapping) munmap(mapping, low - mapping);
  munmap(high, mapping + padded - high);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

static size_t mapping_bytes(size_t class_bytes) {
  return round_up(class_bytes + STAGGER_COUNT * LARGE_STAGGER_STEP, HUGE_PAGE);
}

static char *map_large(struct heap *heap, size_t bytes) {
  char *start = map(mapping_bytes(bytes));
  if (!start) return NULL;
  heap->mapped_bytes += bytes;
  return start + heap->staggered++ % STAGGER_COUNT * LARGE_STAGGER_STEP;
}

static void unmap_large(struct heap *heap, char *block, size_t bytes) {
  munmap(block - (uintptr_t)block % HUGE_PAGE - MARGIN, mapping_bytes(bytes) + 2 * MARGIN);
  heap->mapped_bytes -= bytes;
}

static char *cut_small(struct heap *heap, size_t bytes) {
  if ((size_t)(heap->arena_end - heap->arena_next) < bytes + 2 * STAGGER_PAGE) {
    char *arena = map(ARENA);
    if (!arena) return NULL;
    heap->arena_next = arena;
    heap->arena_end = arena + ARENA;
  }
  char *start = heap->arena_next;
  if (bytes >= STAGGERED)
    start = (char *)round_up((uintptr_t)start, STAGGER_PAGE) +
            heap->staggered++ * STAGGER_STEP % STAGGER_PAGE;
  heap->arena_next = start + bytes;
  return start;
}

static char *pop(struct free_block **list) {
  struct free_block *block = *list;
  char *start = block->start;
  *list = block->next;
  free(block);
  return start;
}

static void unmap_kept_blocks(struct heap *heap) {
  for (struct size_class class = class_of(LARGE - SLACK); class.index < SIZE_CLASSES;
       class = class_of(class.bytes))
    while (heap->free_blocks[class.index])
      unmap_large(heap, pop(&heap->free_blocks[class.index]), class.bytes);
  heap->kept_bytes = 0;
}

void *plrt_heap_allocate(size_t bytes, bool *fresh) {
  struct heap *heap = &this_process()->heap;
  size_t capacity = plrt_heap_capacity();
  if (bytes > capacity) return NULL;
  struct size_class class = class_of(bytes);
  char *start;
  pthread_mutex_lock(&heap->lock);
  *fresh = class.index >= SIZE_CLASSES || !heap->free_blocks[class.index];
  if (!*fresh) {
    start = pop(&heap->free_blocks[class.index]);
    if (class.bytes >= LARGE) heap->kept_bytes -= class.bytes;
  } else if (class.bytes < LARGE) {
    start = cut_small(heap, class.bytes);
  } else {
    if (heap->mapped_bytes + class.bytes > capacity / 4) unmap_kept_blocks(heap);
    start = map_large(heap, class.bytes);
  }
  pthread_mutex_unlock(&heap->lock);
  return start;
}

void plrt_heap_release(void *pointer, size_t bytes) {
  struct heap *heap = &this_process()->heap;
  struct size_class class = class_of(bytes);
  size_t most_kept = smaller(plrt_heap_capacity() / 8, 2048ull * MB);
  pthread_mutex_lock(&heap->lock);
  if (class.bytes >= LARGE && class.bytes > most_kept) {
    unmap_large(heap, pointer, class.bytes);
  } else {
    if (class.bytes >= LARGE) {
      if (heap->kept_bytes + class.bytes > most_kept) unmap_kept_blocks(heap);
      heap->kept_bytes += class.bytes;
    }
    struct free_block *block = plrt_new(sizeof *block);
    *block = (struct free_block){heap->free_blocks[class.index], pointer};
    heap->free_blocks[class.index] = block;
  }
  pthread_mutex_unlock(&heap->lock);
}

bool plrt_heap_can_commit(size_t bytes) {
  struct heap *heap = &this_process()->heap;
  pthread_mutex_lock(&heap->lock);
  size_t mapped = heap->mapped_bytes;
  pthread_mutex_unlock(&heap->lock);
  return bytes <= 1024 * MB && mapped <= plrt_heap_capacity() / 4;
}
