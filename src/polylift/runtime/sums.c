/* A thread's own sums for the atomic additions that kernels may delay (cpu/combining.py).
 *
 * The table is a direct-mapped cache of lines. Kernels add to a line that it holds, and call here
 * for any other. A line takes a free slot at once, and an occupied one for a run of elements or
 * when it misses there twice running. So additions that are spread too widely go straight to memory.
 */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>

#include "cpu.h"

enum { LINE = POLYLIFT_SUM_LINE, SLOTS = POLYLIFT_SUM_SLOTS };

struct sums {
  polylift_sums shared; /* what kernels use */
  uint32_t missed[SLOTS];
  uint16_t taken[SLOTS];
  unsigned taken_count;
};

union number {
  uint32_t u32;
  uint64_t u64;
  float f32;
  double f64;
};

static size_t size_of(unsigned kind) {
  return kind == POLYLIFT_SUM_I32 || kind == POLYLIFT_SUM_F32 ? 4 : 8;
}

/* Adding it changes nothing. For floating point that is minus zero. */
static uint64_t neutral(unsigned kind) {
  return kind == POLYLIFT_SUM_F32 ? 1u << 31 : kind == POLYLIFT_SUM_F64 ? (uint64_t)1 << 63 : 0;
}

static union number number_at(const void *place, unsigned kind) {
  union number found = {.u64 = 0};
  size_of(kind) == 4 ? memcpy(&found, place, 4) : memcpy(&found, place, 8);
  return found;
}

static void put(void *place, union number value, unsigned kind) {
  size_of(kind) == 4 ? memcpy(place, &value, 4) : memcpy(place, &value, 8);
}

static union number sum_of(union number x, union number y, unsigned kind) {
  if (kind == POLYLIFT_SUM_F32)
    x.f32 += y.f32;
  else if (kind == POLYLIFT_SUM_F64)
    x.f64 += y.f64;
  else
    x.u64 += y.u64;
  return x;
}

/* The widest word that every supported processor exchanges. It may hold several numbers. */
#ifdef __x86_64__
typedef unsigned __int128 word;
#define EXCHANGES_WORDS __attribute__((target("cx16")))
#else
typedef uint64_t word;
#define EXCHANGES_WORDS
#endif

/* An element whose addend is neutral may belong to anything, and keeps its bits. */
EXCHANGES_WORDS static inline void add_word(uintptr_t address, const unsigned char *addends,
                                            unsigned kind) {
  union {
    word whole;
    uint64_t parts[sizeof(word) / 8];
    unsigned char bytes[sizeof(word)];
  } old, new;
  do {
    for (size_t i = 0; i < sizeof(word) / 8; i++)
      old.parts[i] = __atomic_load_n((uint64_t *)address + i, __ATOMIC_RELAXED);
    new = old;
    for (size_t at = 0; at < sizeof(word); at += size_of(kind)) {
      union number x = number_at(addends + at, kind), before = number_at(old.bytes + at, kind);
      put(new.bytes + at, x.u64 == neutral(kind) ? before : sum_of(before, x, kind), kind);
    }
  } while (!__sync_bool_compare_and_swap((word *)address, old.whole, new.whole));
}

#define ADD_BY_EXCHANGE(type, field)                                                          \
  for (union number old = {.field = __atomic_load_n((type *)address, __ATOMIC_RELAXED)};      \
       !__atomic_compare_exchange_n((type *)address, &old.field, sum_of(old, x, kind).field, \
                                    true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);)               \
  continue

static void add_now(uintptr_t address, union number x, unsigned kind) {
  if (kind == POLYLIFT_SUM_I32)
    __atomic_fetch_add((uint32_t *)address, x.u32, __ATOMIC_RELAXED);
  else if (kind == POLYLIFT_SUM_I64)
    __atomic_fetch_add((uint64_t *)address, x.u64, __ATOMIC_RELAXED);
  else if (kind == POLYLIFT_SUM_F32)
    ADD_BY_EXCHANGE(uint32_t, u32);
  else
    ADD_BY_EXCHANGE(uint64_t, u64);
}

static uint64_t blank_of(unsigned kind) {
  return neutral(kind) | (size_of(kind) == 4 ? neutral(kind) << 32 : 0);
}

/* A word that is still neutral may lie outside its array, and is not touched. */
EXCHANGES_WORDS static inline void apply_line(uintptr_t start, const unsigned char *owed,
                                              unsigned kind) {
  const uint64_t blank[] = {blank_of(kind), blank_of(kind)};
  for (size_t at = 0; at < LINE; at += sizeof(word))
    if (memcmp(owed + at, blank, sizeof(word))) add_word(start + at, owed + at, kind);
}

/* Each kind gets code of its own. */
EXCHANGES_WORDS __attribute__((flatten, noinline)) static void apply(struct sums *sums,
                                                                     unsigned slot) {
  uint64_t tag = sums->shared.tags[slot];
  const unsigned char *owed = sums->shared.lines[slot];
#define APPLY(kind) \
  if (tag % LINE == kind) apply_line(tag - kind, owed, kind)
  APPLY(POLYLIFT_SUM_I32);
  APPLY(POLYLIFT_SUM_I64);
  APPLY(POLYLIFT_SUM_F32);
  APPLY(POLYLIFT_SUM_F64);
}

/* Returns whether the slot holds the line afterwards. */
static bool admit(struct sums *sums, unsigned slot, uint64_t tag, bool is_run) {
  if (!sums->shared.tags[slot]) {
    sums->taken[sums->taken_count++] = slot;
  } else if (is_run || sums->missed[slot] == (uint32_t)(tag / LINE)) {
    apply(sums, slot);
  } else {
    sums->missed[slot] = tag / LINE;
    return false;
  }
  sums->shared.tags[slot] = tag;
  uint64_t blank = blank_of(tag % LINE);
  for (size_t at = 0; at < LINE; at += sizeof blank)
    memcpy(sums->shared.lines[slot] + at, &blank, sizeof blank);
  return true;
}

polylift_sums *__polylift_rt_sums(void) {
  struct thread *thread = this_thread();
  if (!thread->sums) {
    void *start =
        mmap(NULL, sizeof(struct sums), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
      plrt_abandon(cudaErrorLaunchOutOfResources, "polylift: out of memory for a kernel's sums");
    thread->sums = start;
  }
  return &thread->sums->shared;
}

static inline void add_later(polylift_sums *table, void *first, const void *values, uint32_t count,
                             unsigned kind) {
  struct sums *sums = (struct sums *)table;
  for (size_t at = 0; at < count * size_of(kind); at += size_of(kind)) {
    union number x = number_at((const char *)values + at, kind);
    if (x.u64 == neutral(kind)) continue;
    uintptr_t address = (uintptr_t)first + at;
    uint64_t tag = address - address % LINE + kind;
    unsigned slot = POLYLIFT_SUM_SLOT(address, kind);
    if (table->tags[slot] == tag || admit(sums, slot, tag, count > 1)) {
      unsigned char *owed = table->lines[slot] + address % LINE;
      put(owed, sum_of(number_at(owed, kind), x, kind), kind);
    } else {
      add_now(address, x, kind);
    }
  }
}

__attribute__((flatten)) void __polylift_rt_add_later(polylift_sums *table, void *first,
                                                      const void *values, uint32_t count,
                                                      uint32_t kind) {
  /* The commonest kind gets code of its own. */
  if (kind == POLYLIFT_SUM_F32)
    add_later(table, first, values, count, POLYLIFT_SUM_F32);
  else
    add_later(table, first, values, count, kind);
}

bool plrt_has_sums(struct thread *thread) { return thread->sums && thread->sums->taken_count; }

void plrt_apply_sums(struct thread *thread) {
  struct sums *sums = thread->sums;
  /* Threads take lines in much the same order, so each starts at a place of its own. */
  unsigned count = sums->taken_count, start = count / plrt_pool_size() * thread->worker;
  for (unsigned i = 0; i < count; i++) {
    unsigned slot = sums->taken[(start + i) % count];
    apply(sums, slot);
    sums->shared.tags[slot] = 0;
  }
  sums->taken_count = 0;
}

void plrt_free_sums(struct thread *thread) {
  if (thread->sums) munmap(thread->sums, sizeof *thread->sums);
}
