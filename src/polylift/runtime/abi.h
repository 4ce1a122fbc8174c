/* The contract between compiled kernels and the runtime.
 *
 * The compiler writes these records and calls these functions (see cpu/abi.py and
 * backend/registration.py); nothing else of the runtime is visible to device code.
 */
#ifndef POLYLIFT_ABI_H
#define POLYLIFT_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define POLYLIFT_ABI_VERSION 1

/* Each `exclusive` argument points into an allocation that no other `checked` one points into. */
#define POLYLIFT_LAUNCH_DISTINCT 1u

typedef struct polylift_launch {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t dynamic_shared_bytes;
  uint32_t flags;
} polylift_launch;

/* Runs blocks [first, end), numbered with x fastest. args[i] points at parameter i. A long range
 * is faster than many short ones: neighbouring blocks may be fused into one loop. */
typedef void (*polylift_entry)(void **args, const polylift_launch *launch, uint64_t first,
                               uint64_t end);

/* A block may wait for an earlier one, so blocks are handed out singly, in index order. */
#define POLYLIFT_KERNEL_ORDERED 1u

typedef struct polylift_kernel {
  const char *symbol; /* as the host half names it in __cudaRegisterFunction */
  polylift_entry entry;
  uint32_t parameter_count;
  uint32_t max_threads; /* from __launch_bounds__, else 1024 */
  uint32_t static_shared_bytes;
  uint32_t flags;
  /* Bit i stands for pointer parameter i. When `exclusive` is not 0, the launcher sets
   * POLYLIFT_LAUNCH_DISTINCT if it can show that it holds. A null pointer overlaps nothing;
   * a pointer into no known allocation may overlap anything. */
  uint64_t exclusive;
  uint64_t checked;
  /* Rough cycles that one thread takes, or 0 when it has a loop of unknown length. */
  uint64_t thread_cycles;
  const uint32_t *parameter_sizes;
} polylift_kernel;

typedef struct polylift_variable {
  const char *symbol; /* as the host half names it in __cudaRegisterVar */
  void *address;
  uint64_t size;
  /* For a __managed__ variable, else null. Device code finds the variable through *redirect,
   * which starts as `address`. Registration copies the initial value to the host's variable
   * and points *redirect there, so that both sides share one copy. */
  void **redirect;
} polylift_variable;

/* The device half of one translation unit. The host half's "fat binary" is `id` as a C string.
 * Two loaded modules may have one id; a host half takes the newest that is not yet claimed. */
typedef struct polylift_module {
  uint32_t abi_version;
  uint32_t kernel_count;
  uint32_t variable_count;
  uint32_t target; /* 0 for the CPU; otherwise this is part of a record of gpu/abi.h */
  const char *id;
  const char *cpu_features; /* that the code needs, as LLVM names them: "avx2,fma" */
  const polylift_kernel *kernels;
  const polylift_variable *variables;
} polylift_module;

/* Called by a constructor of priority 101 in each device object, before the host half's. The
 * record is also exported as `__polylift_module_<id>`, weakly. */
void __polylift_rt_register_module(const polylift_module *module);

/* Memory of the calling worker, aligned to 1024 bytes, valid until the entry returns. Both
 * buffers have 4096 bytes of slack at the end. A failed allocation fails the launch. */
void *__polylift_rt_scratch(uint64_t bytes);
void *__polylift_rt_dynamic_shared(void);

/* A launch that writes more than this will not find its results in the cache afterwards. */
uint64_t __polylift_rt_cache_bytes(void);

/* What the calling worker has yet to add to memory, which it does when its part of the launch ends.
 * A slot's tag is its line's address plus the kind of its numbers, or 0. Regions of the table's size
 * are spread over it, since large allocations are all aligned alike. */
enum { POLYLIFT_SUM_I32 = 1, POLYLIFT_SUM_I64, POLYLIFT_SUM_F32, POLYLIFT_SUM_F64 };
enum { POLYLIFT_SUM_LINE = 64, POLYLIFT_SUM_SLOTS = 1 << 14 };
#define POLYLIFT_SUM_SLOT(address, kind) \
  ((((address) >> 6) + (((address) >> 20) + (kind)) * 10125) % POLYLIFT_SUM_SLOTS)

typedef struct polylift_sums {
  unsigned char lines[POLYLIFT_SUM_SLOTS][POLYLIFT_SUM_LINE];
  uint64_t tags[POLYLIFT_SUM_SLOTS + 1]; /* the last stays 0 */
} polylift_sums;

polylift_sums *__polylift_rt_sums(void);
/* Adds to consecutive elements, now or later. It does not touch one whose addend is neutral. */
void __polylift_rt_add_later(polylift_sums *table, void *first, const void *values, uint32_t count,
                             uint32_t kind);

/* For code that may trade pointers with another file (transforms/address_spaces.py). It names each
 * shared or constant variable before it lets the address go, and again as often as it likes. Naming
 * gives a shared one its 32-bit address, which lasts until the entry returns. */
uint32_t __polylift_rt_name_shared(void *start, uint64_t bytes);
uint32_t __polylift_rt_name_const(void *start, uint64_t bytes); /* 0 bytes if they are not known */
int __polylift_rt_is_shared(const void *pointer);
int __polylift_rt_is_const(const void *pointer);
uint32_t __polylift_rt_to_shared(const void *pointer);
void *__polylift_rt_from_shared(uint32_t address);

/* The device's printf: arguments are packed at their natural alignment. */
int __polylift_rt_vprintf(const char *format, const void *arguments);

/* Abandons the launch; the next synchronisation reports cudaErrorLaunchFailure. */
__attribute__((noreturn)) void __polylift_rt_trap(void);

/* Runs one block: body(environment, t) for each linear thread index t, each on its own stack.
 * `frame_bytes` is what the body's local arrays take; the runtime adds room for calls. */
void __polylift_rt_run_fibers(void (*body)(void *, uint32_t), void *environment, uint32_t threads,
                              uint64_t frame_bytes);

/* Called from a fiber. Threads that have returned take no part and are not waited for. */
void __polylift_rt_barrier(void);
void __polylift_rt_yield(void); /* precedes every atomic and volatile access */
void __polylift_rt_sync_warp(uint32_t members);
uint32_t __polylift_rt_shuffle(uint32_t members, uint32_t value, uint32_t source_lane);
uint32_t __polylift_rt_ballot(uint32_t members, uint32_t predicate);
uint32_t __polylift_rt_match_any(uint32_t members, uint64_t value);
uint32_t __polylift_rt_active_mask(void);

/* For host loop nests. An upper bound on `worker` + 1, constant in a process. */
unsigned __polylift_workers(void);

/* Calls `run` on ranges that cover [0, items), and returns when all have run. Ranges that run at
 * the same time have different `worker` numbers. Any thread may call this, `run` included. */
void __polylift_parallel_for(void (*run)(void *context, uint64_t first, uint64_t end,
                                         uint64_t worker),
                             void *context, uint64_t items);

#ifdef __cplusplus
}
#endif

#endif
