/* The allocator behind the CPU's device memory. */
#ifndef POLYLIFT_HEAP_H
#define POLYLIFT_HEAP_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

enum { SIZE_CLASSES = 192 };

struct heap {
  pthread_mutex_t lock;
  char *arena_next, *arena_end;
  struct free_block *free_blocks[SIZE_CLASSES];
  size_t kept_bytes;   /* in freed blocks that have their own mapping */
  size_t mapped_bytes; /* in all blocks that have their own mapping */
  unsigned staggered;
  _Atomic size_t machine_bytes;
};

size_t plrt_heap_capacity(void);

/* Null if there is no room. Fresh memory is zero, and no page of it has been touched. */
void *plrt_heap_allocate(size_t bytes, bool *fresh);
void plrt_heap_release(void *pointer, size_t bytes);

/* Whether the machine can spare the memory to back a fresh block before it is used. */
bool plrt_heap_can_commit(size_t bytes);

#pragma GCC visibility pop

#endif
