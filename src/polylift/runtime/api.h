/* What the files that implement the CUDA API ask of each other. */
#ifndef POLYLIFT_API_H
#define POLYLIFT_API_H

#include "machine.h"
#include "state.h"

#pragma GCC visibility push(hidden)

/* The limits of compute capability 8.0, which programs are written against. */
enum {
  WARP_SIZE = 32,
  MAX_BLOCK_THREADS = 1024,
  MAX_BLOCK_DEPTH = 64,
  MAX_GRID_HEIGHT = 65535,
  MAX_PITCH = INT32_MAX,
  DEFAULT_SHARED_BYTES = 48 * KB,
  MAX_SHARED_BYTES = 163 * KB,
  MULTIPROCESSOR_SHARED_BYTES = 164 * KB,
  RESERVED_SHARED_BYTES = 1 * KB,
  MULTIPROCESSOR_THREADS = 2048,
  MULTIPROCESSOR_BLOCKS = 32,
};

/* errors.c. Whatever returns an error has already recorded it for cudaGetLastError. */
cudaError_t plrt_fail(cudaError_t error);
/* The error of a failed kernel, once a synchronisation has reported it. */
cudaError_t plrt_sticky_error(void);
cudaError_t plrt_synchronize(void);

#define TRY(call)                      \
  do {                                 \
    cudaError_t error_ = (call);       \
    if (error_) return error_;         \
  } while (0)

#define REQUIRE(condition, error)              \
  do {                                         \
    if (!(condition)) return plrt_fail(error); \
  } while (0)

#define REQUIRE_VALID(condition) REQUIRE(condition, cudaErrorInvalidValue)
#define REQUIRE_DEVICE(device) REQUIRE((device) == 0, cudaErrorInvalidDevice)

/* allocations.c: every range of memory that the API knows. */
enum memory_kind { DEVICE, MANAGED, PINNED, REGISTERED, VARIABLE, MANAGED_VARIABLE };

struct allocation {
  char *start;
  size_t bytes;
  enum memory_kind kind;
  unsigned flags;
};

/* False if it overlaps a known range, or if allocated memory would exceed the device's. */
bool plrt_add_allocation(struct allocation allocation);
bool plrt_find_allocation(const void *inside, struct allocation *found);
/* `kinds` has a bit for each kind that may be removed. */
bool plrt_remove_allocation(const void *start, unsigned kinds, struct allocation *removed);
void plrt_release_allocations(void);
bool plrt_arguments_are_distinct(const polylift_kernel *kernel, void **args);

/* modules.c */
struct function {
  const void *stub;
  const polylift_kernel *kernel; /* null if the device half lacks it */
  _Atomic int max_dynamic_shared_bytes, carveout;
};

cudaError_t plrt_find_function(const void *stub, struct function **function);
cudaError_t plrt_find_variable(const void *shadow, struct buffer *storage);

/* streams.c. Checking a stream also reports a sticky error. */
cudaError_t plrt_check_stream(cudaStream_t stream);
void plrt_destroy_handles(void);

/* copies.c: bytes from the first of a non-empty extent to its last; SIZE_MAX on overflow. */
size_t plrt_span(struct strided side, struct cudaExtent extent);

/* settings.c */
void plrt_reset_settings(struct settings *settings);

#pragma GCC visibility pop

#endif
