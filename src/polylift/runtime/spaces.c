/* Tells shared and constant memory from the rest, for device code that spans several files.
 *
 * The running block keeps a list of the variables that its code has named. Shared ones get rising
 * addresses, with gaps, so that a pointer just outside a variable still converts there and back.
 */
#define _GNU_SOURCE
#include "cpu.h"

enum { GAP = 1 * KB, NOT_SHARED = 0 };

struct named_range {
  char *start;
  uint64_t bytes;
  uint32_t address; /* in shared memory */
};

#define FOR_EACH_RANGE(range)                                   \
  for (struct named_range *range = this_thread()->runner.named, \
                          *end = range + this_thread()->runner.named_count; range < end; range++)

static uint32_t name(char *start, uint64_t bytes, bool is_shared) {
  struct runner *runner = &this_thread()->runner;
  struct allocation variable;
  uint32_t address = GAP;
  FOR_EACH_RANGE(range) {
    if (range->start == start) return range->address;
    if (range->address != NOT_SHARED) address = range->address + round_up(range->bytes, GAP) + GAP;
  }
  if (!bytes && plrt_find_allocation(start, &variable)) bytes = variable.bytes;
  if (runner->named_count == runner->named_capacity) {
    runner->named_capacity = 2 * runner->named_capacity + 8;
    runner->named = plrt_resize(runner->named, runner->named_capacity * sizeof *runner->named);
  }
  if (!is_shared) address = NOT_SHARED;
  runner->named[runner->named_count++] = (struct named_range){start, bytes, address};
  return address;
}

uint32_t __polylift_rt_name_shared(void *start, uint64_t bytes) { return name(start, bytes, true); }
uint32_t __polylift_rt_name_const(void *start, uint64_t bytes) { return name(start, bytes, false); }

static int is_in(const void *pointer, bool is_shared) {
  FOR_EACH_RANGE(range)
    if ((uintptr_t)pointer - (uintptr_t)range->start < range->bytes)
      return (range->address != NOT_SHARED) == is_shared;
  return false;
}

int __polylift_rt_is_shared(const void *pointer) { return is_in(pointer, true); }
int __polylift_rt_is_const(const void *pointer) { return is_in(pointer, false); }

/* By the nearest variable. */
uint32_t __polylift_rt_to_shared(const void *pointer) {
  uint64_t least = UINT64_MAX;
  uint32_t address = 0;
  FOR_EACH_RANGE(range) {
    int64_t offset = (uintptr_t)pointer - (uintptr_t)range->start;
    uint64_t distance = offset < 0 ? 0 - (uint64_t)offset
                                   : larger(offset + 1, range->bytes) - range->bytes;
    if (range->address != NOT_SHARED && distance < least)
      least = distance, address = range->address + offset;
  }
  return address;
}

void *__polylift_rt_from_shared(uint32_t address) {
  char *pointer = NULL;
  FOR_EACH_RANGE(range)
    if (range->address != NOT_SHARED && address >= range->address - GAP / 2)
      pointer = range->start + (int32_t)(address - range->address);
  return pointer;
}
