/* Streams, events and host callbacks: the settings of each handle, and checks. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>

#include "api.h"

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

struct handle {
  void *key; /* the device's, and what the program holds */
  enum scope kind;
  unsigned flags;
  int priority;
  bool is_recorded;
  unsigned long long id;
};

static cudaError_t create(void **key, enum scope kind, unsigned flags, int priority) {
  struct process *process = this_process();
  TRY(plrt_outcome(process->device->create(kind, key, flags, priority)));
  struct handle *handle = plrt_new(sizeof *handle);
  pthread_mutex_lock(&process->lock);
  unsigned long long id = (uintptr_t)cudaStreamPerThread + ++process->handles_created;
  *handle = (struct handle){*key, kind, flags, priority, false, id};
  if (!tsearch(handle, &process->handles, plrt_by_address)) plrt_fatal("out of memory");
  pthread_mutex_unlock(&process->lock);
  return cudaSuccess;
}

static void destroy(void *record) {
  struct handle *handle = record;
  this_process()->device->destroy(handle->kind, handle->key);
  free(handle);
}

enum use { READ, RECORD, DESTROY };

/* The device never sees a key that is stale or was never initialised. `found` may be null. */
static cudaError_t use_handle(void *key, enum scope kind, enum use use, struct handle *found) {
  struct process *process = this_process();
  TRY(plrt_ready());
  pthread_mutex_lock(&process->lock);
  struct handle **node = tfind(&key, &process->handles, plrt_by_address);
  struct handle *handle = node && (*node)->kind == kind ? *node : NULL;
  if (handle && use == RECORD) handle->is_recorded = true;
  if (handle && use == DESTROY) tdelete(handle, &process->handles, plrt_by_address);
  if (handle && found) *found = *handle;
  pthread_mutex_unlock(&process->lock);
  REQUIRE(handle, cudaErrorInvalidResourceHandle);
  if (use != DESTROY) return cudaSuccess;
  plrt_captured(NULL, &(struct work){FORGET_HANDLE, .freed = key}, &(cudaError_t){cudaSuccess});
  if (kind == STREAM) free(plrt_drop(STREAM_HINTS, (void *)handle->id));
  destroy(handle);
  return cudaSuccess;
}

void plrt_destroy_handles(void) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  void *tree = process->handles;
  process->handles = NULL;
  pthread_mutex_unlock(&process->lock);
  tdestroy(tree, destroy);
}

static bool is_builtin(cudaStream_t stream) {
  return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

cudaError_t plrt_check_stream(cudaStream_t stream) {
  return is_builtin(stream) ? plrt_ready() : use_handle(stream, STREAM, READ, NULL);
}

static cudaError_t read_stream(cudaStream_t stream, struct handle *found) {
  *found = (struct handle){.id = (uintptr_t)(stream ? stream : cudaStreamLegacy)};
  return is_builtin(stream) ? plrt_ready() : use_handle(stream, STREAM, READ, found);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  int least, greatest;
  TRY(plrt_ready());
  REQUIRE_VALID(stream && flags <= cudaStreamNonBlocking);
  TRY(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  priority = priority > least ? least : priority < greatest ? greatest : priority;
  return create((void **)stream, STREAM, flags, priority);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, LEAST_PRIORITY);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return use_handle(stream, STREAM, DESTROY, NULL);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
  struct handle found;
  TRY(read_stream(stream, &found));
  REQUIRE_VALID(flags);
  *flags = found.flags;
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
  struct handle found;
  TRY(read_stream(stream, &found));
  REQUIRE_VALID(priority);
  *priority = found.priority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) {
  struct handle found;
  TRY(read_stream(stream, &found));
  REQUIRE_VALID(id);
  *id = found.id;
  return cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device) {
  TRY(plrt_check_stream(stream));
  return cudaGetDevice(device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  const struct device *device = this_process()->device;
  int range[] = {LEAST_PRIORITY, GREATEST_PRIORITY};
  TRY(plrt_start());
  if (device->priority_range) device->priority_range(&range[0], &range[1]);
  if (least) *least = range[0];
  if (greatest) *greatest = range[1];
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  TRY(plrt_check_stream(stream));
  RETURN_IF_CAPTURED(stream, SYNCHRONISE);
  return plrt_wait(STREAM, stream, true);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  TRY(plrt_check_stream(stream));
  RETURN_IF_CAPTURED(stream, SYNCHRONISE);
  return plrt_wait(STREAM, stream, false);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  const struct device *device = this_process()->device;
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(flags <= cudaEventWaitExternal);
  TRY(use_handle(event, EVENT, READ, NULL));
  RETURN_IF_CAPTURED(stream, WAIT_WORK, .event = {event, flags == cudaEventWaitExternal});
  return device->follow ? plrt_outcome(device->follow(stream, event)) : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(status);
  RETURN_IF_CAPTURED(stream, ASK_STATUS, .status = status);
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

struct host_work {
  cudaStream_t stream;
  cudaStreamCallback_t callback;
  cudaHostFn_t function;
  void *data;
};

/* Unlike a callback, a host function does not run behind a kernel that failed. */
static void run_host_work(cudaStream_t unused, cudaError_t status, void *record) {
  (void)unused;
  struct host_work work = *(struct host_work *)record;
  free(record);
  if (!status) status = this_process()->pending_error;
  if (work.callback)
    work.callback(work.stream, status, work.data);
  else if (!status)
    work.function(work.data);
}

static cudaError_t submit(struct host_work work) {
  struct host_work *record = plrt_new(sizeof *record);
  *record = work;
  cudaError_t error = this_process()->device->call(work.stream, run_host_work, record);
  if (error) free(record);
  return plrt_outcome(error);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(callback && !flags);
  RETURN_IF_CAPTURED(stream, SYNCHRONISE); /* a graph can hold only host functions */
  return submit((struct host_work){stream, callback, NULL, data});
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(function);
  RETURN_IF_CAPTURED(stream, HOST_WORK, .host = {function, data, 0});
  return submit((struct host_work){stream, NULL, function, data});
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  TRY(plrt_ready());
  REQUIRE_VALID(event && flags < 2 * cudaEventInterprocess);
  REQUIRE_VALID(!(flags & cudaEventInterprocess) || flags & cudaEventDisableTiming);
  return create((void **)event, EVENT, flags & ~cudaEventInterprocess, 0);
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return use_handle(event, EVENT, DESTROY, NULL); }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  TRY(plrt_check_stream(stream));
  TRY(use_handle(event, EVENT, READ, NULL));
  REQUIRE_VALID(flags <= cudaEventRecordExternal);
  RETURN_IF_CAPTURED(stream, RECORD_WORK, .event = {event, flags == cudaEventRecordExternal});
  TRY(use_handle(event, EVENT, RECORD, NULL));
  return plrt_outcome(this_process()->device->record(event, stream));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  TRY(use_handle(event, EVENT, READ, NULL));
  return plrt_wait(EVENT, event, true);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  TRY(use_handle(event, EVENT, READ, NULL));
  return plrt_wait(EVENT, event, false);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  struct handle from, to;
  TRY(use_handle(start, EVENT, READ, &from));
  TRY(use_handle(end, EVENT, READ, &to));
  REQUIRE_VALID(milliseconds);
  REQUIRE(from.is_recorded && to.is_recorded && !((from.flags | to.flags) & cudaEventDisableTiming),
          cudaErrorInvalidResourceHandle);
  return plrt_outcome(this_process()->device->elapsed(milliseconds, start, end));
}
