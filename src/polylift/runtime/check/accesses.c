/* Decides whether a kernel may use an address.
 *
 * An access that may not happen is reported and left out: a load gives zero and a store is lost.
 * So the program goes on, and one run finds many faults.
 */
#define _GNU_SOURCE
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum {
  LOCAL_GAP = 64, /* that the compiler leaves on both sides of a registered local array */
  /* A loop that looks for a value may never end once its loads all give zero. */
  MAX_REFUSED_ACCESSES = 1 << 24,
};

static struct region region_of(const struct site *site, char *start) {
  return (struct region){.start = start,
                         .bytes = site->object_bytes,
                         .object = SITE_TEXT(site, object),
                         .space = SITE_TEXT(site, space)};
}

void __polylift_rt_check_add_local(struct gpu_thread *thread, const struct site *site,
                                   char *start) {
  if (thread->local_count == thread->local_capacity) {
    thread->local_capacity = 2 * thread->local_capacity + 4;
    thread->locals = plrt_resize(thread->locals, thread->local_capacity * sizeof *thread->locals);
  }
  thread->locals[thread->local_count++] = region_of(site, start);
  thread->locals_used = larger(thread->locals_used, thread->local_count);
}

void __polylift_rt_check_end_locals(struct gpu_thread *thread, const struct site *site,
                                    uint32_t count) {
  while (count--) {
    struct region *local = &thread->locals[--thread->local_count];
    local->has_ended = true;
    local->ended_at = site;
  }
}

static const struct region *local_near(const struct gpu_thread *thread, const char *address) {
  for (uint32_t i = 0; i < thread->locals_used; i++) {
    const struct region *local = &thread->locals[i];
    if ((uintptr_t)address - (uintptr_t)local->start + LOCAL_GAP < local->bytes + 2 * LOCAL_GAP)
      return local;
  }
  return NULL;
}

/* Strings, tables and virtual functions' addresses lie among the host's own constants. */
static int find_constants(struct dl_phdr_info *object, size_t size, void *sought) {
  (void)size;
  struct region *region = sought;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    char *start = (char *)(object->dlpi_addr + segment->p_vaddr);
    bool is_constant = segment->p_type == PT_GNU_RELRO ||
                       (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W));
    if (is_constant && (uintptr_t)region->start - (uintptr_t)start < segment->p_memsz) {
      *region = (struct region){start, segment->p_memsz, "the constants", "constant", false, NULL};
      return 1;
    }
  }
  return 0;
}

/* Variables, registered host memory and constants. A block remembers the last few. */
__attribute__((noinline)) static const struct region *other_region(struct block *block,
                                                                   char *address) {
  for (const struct region *each = block->others; each < block->others + OTHER_REGIONS; each++)
    if ((uintptr_t)address - (uintptr_t)each->start < each->bytes) return each;
  struct region found = {.start = address, .space = "global"};
  struct allocation known;
  if (plrt_find_allocation(address, &known)) {
    found.start = known.start;
    found.bytes = known.bytes;
    found.object = known.kind >= VARIABLE ? "a variable" : "a mapped range";
  } else if (!dl_iterate_phdr(find_constants, &found)) {
    return NULL;
  }
  return memcpy(&block->others[block->others_found++ % OTHER_REGIONS], &found, sizeof found);
}

static inline bool is_within(const struct access *access, const struct region *region) {
  if (!region)
    plck_report_unknown(access);
  else if (!holds(region, access))
    plck_report_outside(access, region);
  else if (region->has_ended)
    plck_report_ended(access, region);
  else
    return true;
  return false;
}

static inline bool is_allowed(const struct access *access) {
  struct block *block = access->thread->block;
  struct shared_variable *variable = shared_near(block, access->address);
  if (variable) {
    if (!is_within(access, &variable->region)) return false;
    plck_track_shared(access, variable);
    return true;
  }
  size_t slot = (uintptr_t)access->site / sizeof *access->site % RECENT_REGIONS;
  const struct region *region = block->recent[slot];
  if (region && holds(region, access) && !region->has_ended) return true;
  if ((region = plck_allocation_near(access->address)))
    block->recent[slot] = region;
  else if (!(region = local_near(access->thread, access->address)))
    region = other_region(block, access->address);
  return is_within(access, region);
}

static inline void *conclude(const struct access *access, bool allowed) {
  struct block *block = access->thread->block;
  uint32_t flags = access->site->flags;
  if (allowed) {
    if (flags & WRITES && flags & (VOLATILE | ATOMIC))
      plck_release(access->thread, access->address);
    return access->address;
  }
  if (++block->refused_accesses > MAX_REFUSED_ACCESSES)
    plrt_abandon(cudaErrorIllegalAddress,
                 "polylift: stopped the kernel '%s' after %d invalid accesses in one block",
                 SITE_TEXT(block->kernel, object), MAX_REFUSED_ACCESSES);
  return memset(block->spare, 0, sizeof block->spare);
}

/* Each of the next two gives the address to use. */
void *__polylift_rt_check_access(struct gpu_thread *thread, const struct site *site, char *address,
                                 uint64_t bytes, uint64_t value) {
  struct access access = {thread, site, address, bytes, value};
  return conclude(&access, is_allowed(&access));
}

/* For an address that is computed from the variable at `start`, which is not a shared one. */
void *__polylift_rt_check_within(struct gpu_thread *thread, const struct site *site, char *address,
                                 uint64_t bytes, char *start) {
  struct access access = {thread, site, address, bytes, 0};
  struct region variable = region_of(site, start);
  return conclude(&access, is_within(&access, &variable));
}

/* For one side of a copy or a fill. Gives the bytes to move: all, or none. */
uint64_t __polylift_rt_check_range(struct gpu_thread *thread, const struct site *site,
                                   char *address, uint64_t bytes) {
  struct access access = {thread, site, address, bytes, 0};
  return bytes && is_allowed(&access) ? bytes : 0;
}
