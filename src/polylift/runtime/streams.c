/* Streams, events and host callbacks.
 *
 * Work runs as it is submitted, which is an order that every stream and event allows. So a stream
 * holds only its settings, and an event the time at which it was recorded.
 */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>

#include "api.h"

enum handle_kind { STREAM, EVENT };
enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

struct CUstream_st {
  enum handle_kind kind;
  unsigned flags;
  int priority;
  unsigned long long id;
};

struct CUevent_st {
  enum handle_kind kind;
  unsigned flags;
  _Atomic uint64_t recorded_at; /* 0 if never */
};

static int compare_addresses(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* Returns a number that no other handle has. */
static unsigned long long add_handle(void *handle) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  if (!tsearch(handle, &process->handles, compare_addresses)) plrt_fatal("out of memory");
  unsigned long long id = (uintptr_t)cudaStreamPerThread + ++process->handles_created;
  pthread_mutex_unlock(&process->lock);
  return id;
}

/* A handle is not read until it is found, since it may be stale or never initialised. */
static cudaError_t use_handle(void *handle, enum handle_kind kind, bool destroy) {
  struct process *process = this_process();
  TRY(plrt_sticky_error());
  pthread_mutex_lock(&process->lock);
  bool live = tfind(handle, &process->handles, compare_addresses) &&
              *(enum handle_kind *)handle == kind;
  if (live && destroy) {
    tdelete(handle, &process->handles, compare_addresses);
    free(handle);
  }
  pthread_mutex_unlock(&process->lock);
  REQUIRE(live, cudaErrorInvalidResourceHandle);
  return cudaSuccess;
}

void plrt_destroy_handles(void) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  tdestroy(process->handles, free);
  process->handles = NULL;
  pthread_mutex_unlock(&process->lock);
}

static bool is_builtin(cudaStream_t stream) {
  return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

cudaError_t plrt_check_stream(cudaStream_t stream) {
  return is_builtin(stream) ? plrt_sticky_error() : use_handle(stream, STREAM, false);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  TRY(plrt_sticky_error());
  REQUIRE_VALID(stream && flags <= cudaStreamNonBlocking);
  if (priority > LEAST_PRIORITY) priority = LEAST_PRIORITY;
  if (priority < GREATEST_PRIORITY) priority = GREATEST_PRIORITY;
  *stream = plrt_new(sizeof **stream);
  **stream = (struct CUstream_st){STREAM, flags, priority, 0};
  (*stream)->id = add_handle(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, LEAST_PRIORITY);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return use_handle(stream, STREAM, true); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(flags);
  *flags = is_builtin(stream) ? cudaStreamDefault : stream->flags;
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(priority);
  *priority = is_builtin(stream) ? LEAST_PRIORITY : stream->priority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(id);
  *id = is_builtin(stream) ? (uintptr_t)(stream ? stream : cudaStreamLegacy) : stream->id;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = LEAST_PRIORITY;
  if (greatest) *greatest = GREATEST_PRIORITY;
  return cudaSuccess;
}

/* Both attributes tune a GPU's cache or its driver, and neither changes a result. */
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID attribute,
                                   const cudaStreamAttrValue *value) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(value && (attribute == cudaStreamAttributeAccessPolicyWindow ||
                          attribute == cudaStreamAttributeSynchronizationPolicy));
  return cudaSuccess;
}

cudaError_t cudaCtxResetPersistingL2Cache(void) { return plrt_sticky_error(); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  TRY(plrt_check_stream(stream));
  return plrt_synchronize();
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(flags <= cudaEventWaitExternal);
  return use_handle(event, EVENT, false);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(status);
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(callback && !flags);
  this_process()->device->wait();
  callback(stream, this_process()->pending_error, data);
  return cudaSuccess;
}

/* Unlike a callback, a host function does not run behind a kernel that failed. */
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(function);
  this_process()->device->wait();
  if (!this_process()->pending_error) function(data);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  TRY(plrt_sticky_error());
  REQUIRE_VALID(event && flags < 2 * cudaEventInterprocess);
  REQUIRE_VALID(!(flags & cudaEventInterprocess) || flags & cudaEventDisableTiming);
  *event = plrt_new(sizeof **event);
  (*event)->kind = EVENT;
  (*event)->flags = flags;
  add_handle(*event);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return use_handle(event, EVENT, true); }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  TRY(plrt_check_stream(stream));
  TRY(use_handle(event, EVENT, false));
  REQUIRE_VALID(flags <= cudaEventRecordExternal);
  event->recorded_at = nanoseconds();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  TRY(use_handle(event, EVENT, false));
  return plrt_synchronize();
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  TRY(use_handle(start, EVENT, false));
  TRY(use_handle(end, EVENT, false));
  REQUIRE_VALID(milliseconds);
  uint64_t from = start->recorded_at, to = end->recorded_at;
  REQUIRE(from && to && !((start->flags | end->flags) & cudaEventDisableTiming),
          cudaErrorInvalidResourceHandle);
  *milliseconds = (float)((double)(int64_t)(to - from) / 1e6);
  return cudaSuccess;
}
