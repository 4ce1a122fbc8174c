/* Any OpenCL device with SPIR-V and shared virtual memory: what the back end's parts share. */
#ifndef POLYLIFT_OPENCL_H
#define POLYLIFT_OPENCL_H

#include "gpu.h"
#include "opencl_types.h"

#pragma GCC visibility push(hidden)

struct opencl {
#define CALL(result, name, parameters) result(*name) parameters;
#include "opencl_calls.h"
#undef CALL
  cl_device_id device;
  cl_context context;
  bool is_fine_grained; /* the host may use a shared allocation without mapping it */
};

extern struct opencl plrt_cl;

/* opencl_device.c */
cudaError_t plrt_cl_open(void);
void plrt_cl_describe(cudaDeviceProp *properties);
cl_ulong plrt_cl_number(cl_device_id device, cl_uint name);
/* CUDA's nearest code, after a message that names the call and OpenCL's own. */
cudaError_t plrt_cl_check(cl_int status, const char *call);
#define CL(name, ...) plrt_cl_check(plrt_cl.name(__VA_ARGS__), #name)

/* opencl_queues.c. Commands are enqueued between `begin`, if it succeeds, and `end`. That takes
 * the last one's event, if there is one, and returns `error`. */
cudaError_t plrt_cl_begin(cudaStream_t stream, cl_command_queue *queue);
cudaError_t plrt_cl_end(cudaStream_t stream, cl_event last, cudaError_t error);
cudaError_t plrt_cl_wait(enum scope scope, void *handle, bool blocks);
cudaError_t plrt_cl_create(enum scope kind, void **handle, unsigned flags, int priority);
void plrt_cl_destroy(enum scope kind, void *handle);
cudaError_t plrt_cl_record(cudaEvent_t event, cudaStream_t stream);
cudaError_t plrt_cl_follow(cudaStream_t stream, cudaEvent_t event);
cudaError_t plrt_cl_elapsed(float *milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t plrt_cl_call(cudaStream_t stream, cudaStreamCallback_t callback, void *data);
/* A queue for blocking commands that wait for no stream. */
cudaError_t plrt_cl_side_queue(cl_command_queue *queue);

/* opencl_memory.c */
cudaError_t plrt_cl_allocate(struct allocation *allocation, bool zeroed);
void plrt_cl_release(const struct allocation *allocation);
cudaError_t plrt_cl_map(const struct allocation *allocation, char **start);
cudaError_t plrt_cl_copy(struct strided to, struct strided from, struct cudaExtent extent,
                         cudaStream_t stream);
cudaError_t plrt_cl_fill(struct strided to, int value, struct cudaExtent extent,
                         cudaStream_t stream);
/* Tells a kernel of every allocation, since it may follow pointers into any. */
cudaError_t plrt_cl_declare_memory(struct entry_point *entry);
/* Hands coarse-grained managed memory over, once the device is idle. */
cudaError_t plrt_cl_move_managed(bool to_device);

#pragma GCC visibility pop

#endif
