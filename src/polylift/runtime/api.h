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
cudaError_t plrt_device_failed(cudaError_t error);
bool plrt_is_sticky(cudaError_t error);
cudaError_t plrt_wait(enum scope scope, void *handle, bool blocks);
cudaError_t plrt_synchronize(void);

/* As plrt_fail for what a device has returned, success included. A kernel's failure sticks. */
static inline cudaError_t plrt_outcome(cudaError_t error) {
  return error ? plrt_device_failed(error) : cudaSuccess;
}

/* Why there is no device. */
static inline cudaError_t plrt_start(void) {
  const struct device *device = this_process()->device;
  return device->start ? plrt_outcome(device->start(device)) : cudaSuccess;
}

/* The same, or the error of a failed kernel, once a synchronisation has reported it. */
static inline cudaError_t plrt_ready(void) {
  cudaError_t error = plrt_start();
  if (error) return error;
  error = this_process()->sticky_error;
  return error ? plrt_fail(error) : cudaSuccess;
}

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
#define REQUIRE_DEVICE(device)                      \
  do {                                              \
    TRY(plrt_start());                              \
    REQUIRE((device) == 0, cudaErrorInvalidDevice); \
  } while (0)

/* allocations.c: every range of memory that the API knows. */
/* False if it overlaps a known range, or if allocated memory would exceed the device's. */
bool plrt_add_allocation(struct allocation allocation);
bool plrt_find_allocation(const void *inside, struct allocation *found);
/* On the CPU, the rest of a string literal, which a kernel may have handed to the host. */
bool plrt_find_literal(const void *inside, struct allocation *found);
/* `kinds` has a bit for each kind that may be removed. */
bool plrt_remove_allocation(const void *start, unsigned kinds, struct allocation *removed);
void plrt_release_allocations(void);
bool plrt_arguments_are_distinct(const polylift_kernel *kernel, void **args);

/* modules.c */
void plrt_add_module(const polylift_module *record);
cudaError_t plrt_find_function(const void *stub, struct function **function);
/* Of the CPU: the kernel with this entry, or null. */
const polylift_kernel *plrt_find_kernel(polylift_entry entry);
cudaError_t plrt_find_variable(const void *shadow, struct buffer *storage);

/* streams.c. Checking a stream also reports a sticky error. */
cudaError_t plrt_check_stream(cudaStream_t stream);
void plrt_destroy_handles(void);

/* objects.c: the records behind other handles, by which a stale one is told from a live one. */
enum object_kind {
  ARRAY, MIPMAP, TEXTURE, SURFACE, POOL, GRAPH, GRAPH_NODE, GRAPH_INSTANCE,
  MEMORY_HINTS, STREAM_HINTS
};
/* Gives the record that is kept: an earlier one, if the handle has one. A reset calls `forget`,
 * after it has freed all device memory. That may drop other objects. */
void *plrt_keep(enum object_kind kind, const void *handle, void *record, void (*forget)(void *));
/* Both give null for a handle that is not kept. */
void *plrt_find(enum object_kind kind, const void *handle);
void *plrt_drop(enum object_kind kind, const void *handle);
void plrt_forget_objects(void);

/* Rows and slices follow each other with no gaps. A layer or a face of a cube is a slice. */
struct cudaArray {
  char *start;
  struct cudaChannelFormatDesc format;
  struct cudaExtent extent; /* as the program gave it */
  unsigned flags;
  size_t texel_bytes, row_bytes, rows, slices;
  bool is_level; /* of a mipmap, which frees it */
};

/* As the `launch` of a device. */
typedef cudaError_t launch_function(const struct function *function, const polylift_launch *shape,
                                    void **args, cudaStream_t stream, struct fault *fault);

/* What a call would put into a stream, with its arguments checked. */
struct work {
  enum {
    KERNEL_WORK, COPY_WORK, FILL_WORK, HOST_WORK, RECORD_WORK, WAIT_WORK, ALLOCATE_WORK, FREE_WORK,
    /* These are not work, but capture has a say in them. */
    ASK_STATUS, SYNCHRONISE, FREE_AT_ONCE, FORGET_HANDLE
  } kind;
  union {
    struct {
      const void *stub;
      polylift_launch shape;
      void **args;
      launch_function *launch; /* null for the device's own */
    } kernel;
    struct {
      struct strided to, from;
      struct cudaExtent extent;
      enum cudaMemcpyKind kind;
    } copy;
    struct {
      struct strided to;
      struct cudaExtent extent; /* its width is in bytes */
      unsigned value, element_bytes;
    } fill;
    struct {
      cudaHostFn_t function;
      void *data;
      size_t bytes; /* unless it is 0, a graph keeps a copy of the data, and passes that */
    } host;
    struct {
      cudaEvent_t handle;
      bool is_external;
    } event;
    struct {
      void **pointer;
      size_t bytes;
    } allocate;
    void *freed;
    enum cudaStreamCaptureStatus *status;
  };
};

/* Whether a graph has taken the work, because the stream is being captured. Sets `result` if so. */
static inline bool plrt_captured(cudaStream_t stream, const struct work *work,
                                 cudaError_t *result) {
  __typeof__(plrt_captured) *capture = this_process()->capture;
  return capture && capture(stream, work, result);
}

/* The arguments after the stream initialise a `struct work`. */
#define RETURN_IF_CAPTURED(stream, ...)                                                \
  do {                                                                                 \
    cudaError_t result_;                                                               \
    if (this_process()->capture &&                                                     \
        plrt_captured(stream, &(struct work){.kind = __VA_ARGS__}, &result_))          \
      return result_;                                                                  \
  } while (0)

/* copies.c. Each of the first two checks a copy, and describes it. */
cudaError_t plrt_plan_copy(struct work *copy, struct strided to, struct strided from,
                           struct cudaExtent extent, enum cudaMemcpyKind kind);
cudaError_t plrt_plan_box_copy(struct work *copy, const struct cudaMemcpy3DParms *parameters);
cudaError_t plrt_find_part(const void *symbol, size_t offset, size_t bytes, char **start);
/* Bytes from the first of a non-empty extent to its last; SIZE_MAX on overflow. */
size_t plrt_span(struct strided side, struct cudaExtent extent);
/* Makes one row of an extent whose rows touch on both sides. `from` may have no start. */
struct cudaExtent plrt_flatten(struct strided to, struct strided from, struct cudaExtent extent);

static inline bool plrt_is_empty(struct cudaExtent extent) {
  return !extent.width || !extent.height || !extent.depth;
}

/* launch.c. As cudaLaunchKernel, but through `launch` if that is not null. */
cudaError_t plrt_launch_kernel(const void *stub, polylift_launch shape, void **args,
                               cudaStream_t stream, launch_function *launch);
cudaError_t plrt_check_launch(const void *stub, const polylift_launch *shape, void **args,
                              struct function **function);

/* The table and the values, in one block for free(). */
void **plrt_copy_arguments(const polylift_kernel *kernel, void **args);

static inline polylift_launch plrt_shape(dim3 grid, dim3 block, size_t shared_bytes) {
  return (polylift_launch){
      {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, smaller(shared_bytes, UINT32_MAX), 0};
}

/* Both return fault->error, and do not record it. */
__attribute__((format(printf, 3, 4))) cudaError_t plrt_refuse(struct fault *fault,
                                                              cudaError_t error, const char *format,
                                                              ...);
cudaError_t plrt_check_shape(const polylift_kernel *kernel, const polylift_launch *shape,
                             uint32_t max_shared_bytes, struct fault *fault);

/* properties.c. Setting an attribute that polylift lacks does nothing. */
const cudaDeviceProp *plrt_properties(void);
void plrt_describe(const struct device *device, cudaDeviceProp *properties);
void plrt_set_attribute(cudaDeviceProp *properties, enum cudaDeviceAttr attribute, int value);

/* printf.c. A record is one of polylift/device_state.h, after its size; a zero follows it. */
void plrt_print_record(const char *record, size_t bytes);
void plrt_flush_output(void);
/* fortran/errors.c, if it is linked. Fortran buffers its output apart from C's. */
__attribute__((weak)) void plrt_flush_fortran(void);

/* settings.c */
void plrt_reset_settings(struct settings *settings);

#pragma GCC visibility pop

#endif
