/* Streams are in-order queues, and events are markers.
 *
 * Each queue keeps the event of its last command. CUDA's default stream and the blocking streams
 * wait for each other, so a command first waits for the last of each such queue that has been used
 * since its own was. All threads' per-thread streams are one queue.
 */
#define _GNU_SOURCE
#include <stdlib.h>

#include "opencl.h"

struct queue {
  struct queue *next;
  cl_command_queue native;
  cl_event last;  /* null once it is known to be complete */
  uint64_t stamp; /* when it was last used */
  bool is_blocking, is_retired;
};

struct marker {
  cl_event event;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards queues and markers */
static struct queue per_thread = {.is_blocking = true}, legacy = {.next = &per_thread};
static struct queue side, *queues = &legacy;
static uint64_t stamps;

static struct queue *queue_of(void *stream) {
  if (!stream || stream == cudaStreamLegacy) return &legacy;
  return stream == cudaStreamPerThread ? &per_thread : stream;
}

static cudaError_t make_native(struct queue *queue) {
  const cl_ulong properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  cl_int status = 0;
  if (!queue->native)
    queue->native = plrt_cl.clCreateCommandQueueWithProperties(plrt_cl.context, plrt_cl.device,
                                                               properties, &status);
  return plrt_cl_check(status, "clCreateCommandQueueWithProperties");
}

cudaError_t plrt_cl_side_queue(cl_command_queue *queue) {
  pthread_mutex_lock(&lock);
  cudaError_t error = make_native(&side);
  pthread_mutex_unlock(&lock);
  *queue = side.native;
  return error;
}

static void replace(cl_event *slot, cl_event event) {
  if (*slot) plrt_cl.clReleaseEvent(*slot);
  *slot = event;
}

static bool waits_for(const struct queue *queue, const struct queue *other) {
  return queue == &legacy ? other->is_blocking : queue->is_blocking && other == &legacy;
}

cudaError_t plrt_cl_begin(cudaStream_t stream, cl_command_queue *native) {
  struct queue *queue = queue_of(stream);
  pthread_mutex_lock(&lock);
  cudaError_t error = make_native(queue);
  for (struct queue *other = queues; other && !error; other = other->next)
    if (other->last && other->stamp > queue->stamp && waits_for(queue, other))
      error = CL(clEnqueueBarrierWithWaitList, queue->native, 1, &other->last, NULL);
  if (error) pthread_mutex_unlock(&lock);
  *native = queue->native;
  return error;
}

cudaError_t plrt_cl_end(cudaStream_t stream, cl_event last, cudaError_t error) {
  struct queue *queue = queue_of(stream);
  if (last) {
    replace(&queue->last, last);
    queue->stamp = ++stamps;
    plrt_cl.clFlush(queue->native);
  }
  pthread_mutex_unlock(&lock);
  return error;
}

static cudaError_t status_of(cl_event event) {
  cl_int status;
  TRY(CL(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  if (status >= CL_COMPLETE) return status == CL_COMPLETE ? cudaSuccess : cudaErrorNotReady;
  return plrt_explain(cudaErrorLaunchFailure, "a command ended with OpenCL's error %d", status);
}

/* Called with the lock, which it gives up while it waits. */
static cudaError_t await(cl_event event, bool blocks) {
  plrt_cl.clRetainEvent(event);
  pthread_mutex_unlock(&lock);
  cl_int status = blocks ? plrt_cl.clWaitForEvents(1, &event) : 0;
  cudaError_t error = status || !blocks ? status_of(event) : cudaSuccess;
  if (status && !plrt_is_sticky(error))
    error = plrt_explain(cudaErrorLaunchFailure, "a wait ended with OpenCL's error %d", status);
  pthread_mutex_lock(&lock);
  for (struct queue *queue = queues; queue && error != cudaErrorNotReady; queue = queue->next)
    if (queue->last == event) replace(&queue->last, NULL);
  plrt_cl.clReleaseEvent(event);
  return error;
}

/* Queues are never freed, and new ones go to the front, so the list can be walked across waits. */
cudaError_t plrt_cl_wait(enum scope scope, void *handle, bool blocks) {
  cudaError_t error = cudaSuccess;
  pthread_mutex_lock(&lock);
  if (scope == EVENT) {
    struct marker *marker = handle;
    if (marker->event) error = await(marker->event, blocks);
  } else {
    struct queue *own = queue_of(handle);
    for (struct queue *queue = queues; queue && error != cudaErrorNotReady; queue = queue->next) {
      bool counts = scope == WHOLE_DEVICE || queue == own || (own == &legacy && queue->is_blocking);
      cudaError_t outcome = counts && queue->last ? await(queue->last, blocks) : cudaSuccess;
      if (!error) error = outcome;
    }
  }
  pthread_mutex_unlock(&lock);
  return error;
}

/* A destroyed stream's work goes on, and once that has finished its queue is used again. */
cudaError_t plrt_cl_create(enum scope kind, void **handle, unsigned flags, int priority) {
  (void)priority;
  if (kind == EVENT) {
    *handle = plrt_new(sizeof(struct marker));
    return cudaSuccess;
  }
  pthread_mutex_lock(&lock);
  struct queue *queue = queues;
  while (queue && !(queue->is_retired && (!queue->last || !status_of(queue->last))))
    queue = queue->next;
  if (!queue) {
    queue = plrt_new(sizeof *queue);
    queue->next = queues;
    queues = queue;
  }
  cudaError_t error = make_native(queue);
  queue->is_blocking = !(flags & cudaStreamNonBlocking);
  queue->is_retired = error;
  queue->stamp = 0;
  pthread_mutex_unlock(&lock);
  if (!error) *handle = queue;
  return error;
}

void plrt_cl_destroy(enum scope kind, void *handle) {
  pthread_mutex_lock(&lock);
  if (kind == STREAM) {
    ((struct queue *)handle)->is_retired = true;
  } else {
    if (!plrt_opencl.is_exiting) replace(&((struct marker *)handle)->event, NULL);
    free(handle);
  }
  pthread_mutex_unlock(&lock);
}

cudaError_t plrt_cl_record(cudaEvent_t event, cudaStream_t stream) {
  cl_command_queue queue;
  cl_event made = NULL;
  TRY(plrt_cl_begin(stream, &queue));
  cudaError_t error = CL(clEnqueueMarkerWithWaitList, queue, 0, NULL, &made);
  if (!error) {
    plrt_cl.clRetainEvent(made);
    replace(&((struct marker *)event)->event, made);
  }
  return plrt_cl_end(stream, made, error);
}

cudaError_t plrt_cl_follow(cudaStream_t stream, cudaEvent_t event) {
  const struct marker *marker = (const struct marker *)event;
  cl_command_queue queue;
  cl_event made = NULL;
  TRY(plrt_cl_begin(stream, &queue));
  cudaError_t error = cudaSuccess;
  if (marker->event) error = CL(clEnqueueBarrierWithWaitList, queue, 1, &marker->event, &made);
  return plrt_cl_end(stream, made, error);
}

static cudaError_t time_of(cudaEvent_t event, cl_ulong *time) {
  cl_event native = ((const struct marker *)event)->event;
  if (!native) return cudaErrorInvalidResourceHandle;
  TRY(status_of(native));
  return CL(clGetEventProfilingInfo, native, CL_PROFILING_COMMAND_END, sizeof *time, time, NULL);
}

cudaError_t plrt_cl_elapsed(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  cl_ulong from = 0, to = 0;
  pthread_mutex_lock(&lock);
  cudaError_t error = time_of(start, &from);
  if (!error) error = time_of(end, &to);
  pthread_mutex_unlock(&lock);
  if (!error) *milliseconds = (float)((double)(int64_t)(to - from) / 1e6);
  return error;
}

/* A callback may take long, which OpenCL's own may not, so each has a thread. */
struct callback {
  cl_event before, done;
  cudaStream_t stream;
  cudaStreamCallback_t function;
  void *data;
};

static void *run_callback(void *record) {
  struct callback *callback = record;
  bool failed = plrt_cl.clWaitForEvents(1, &callback->before);
  plrt_cl.clReleaseEvent(callback->before);
  callback->function(callback->stream, failed ? cudaErrorLaunchFailure : cudaSuccess,
                     callback->data);
  plrt_cl.clSetUserEventStatus(callback->done, CL_COMPLETE);
  plrt_cl.clReleaseEvent(callback->done);
  free(callback);
  return NULL;
}

cudaError_t plrt_cl_call(cudaStream_t stream, cudaStreamCallback_t function, void *data) {
  cl_command_queue queue;
  cl_event before = NULL, after = NULL;
  cl_int status;
  pthread_t thread;
  TRY(plrt_cl_begin(stream, &queue));
  cl_event done = plrt_cl.clCreateUserEvent(plrt_cl.context, &status);
  cudaError_t error = plrt_cl_check(status, "clCreateUserEvent");
  if (!error) error = CL(clEnqueueMarkerWithWaitList, queue, 0, NULL, &before);
  if (!error) error = CL(clEnqueueBarrierWithWaitList, queue, 1, &done, &after);
  plrt_cl_end(stream, after, error);
  struct callback *callback = plrt_new(sizeof *callback);
  *callback = (struct callback){before, done, stream, function, data};
  if (!error && !pthread_create(&thread, NULL, run_callback, callback)) {
    pthread_detach(thread);
    return cudaSuccess;
  }
  if (done) plrt_cl.clSetUserEventStatus(done, CL_COMPLETE);
  replace(&before, NULL);
  replace(&done, NULL);
  free(callback);
  return error ? error : cudaErrorOperatingSystem;
}
