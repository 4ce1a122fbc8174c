/* The CPU behind the device interface: every operation has finished when it returns. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api.h"
#include "cpu.h"

enum { PIECE = 32 * KB, PAGE = 4 * KB, PARALLEL_BYTES = 256 * KB };

/* A copy, or a fill if there is no source, cut into pieces of rows. */
struct transfer {
  struct strided to, from;
  struct cudaExtent extent;
  int value;
  size_t row_pieces;
};

static char *row_start(struct strided side, size_t row, size_t height) {
  return side.start + row / height * side.slice_pitch + row % height * side.row_pitch;
}

static void transfer_pieces(void *context, uint64_t first, uint64_t end) {
  const struct transfer *transfer = context;
  size_t height = transfer->extent.height;
  while (first < end) {
    size_t row = first / transfer->row_pieces, piece = first % transfer->row_pieces;
    size_t pieces = smaller(end - first, transfer->row_pieces - piece), offset = piece * PIECE;
    size_t bytes = smaller(pieces * PIECE, transfer->extent.width - offset);
    char *to = row_start(transfer->to, row, height) + offset;
    if (transfer->from.start)
      memmove(to, row_start(transfer->from, row, height) + offset, bytes);
    else
      memset(to, transfer->value, bytes);
    first += pieces;
  }
}

static bool overlaps(const struct transfer *transfer) {
  uintptr_t to = (uintptr_t)transfer->to.start, from = (uintptr_t)transfer->from.start;
  return from && to < from + plrt_span(transfer->from, transfer->extent) &&
         from < to + plrt_span(transfer->to, transfer->extent);
}

static void run_transfer(struct transfer transfer) {
  struct cudaExtent extent = plrt_flatten(transfer.to, transfer.from, transfer.extent);
  size_t bytes = extent.width * extent.height * extent.depth;
  transfer.extent = extent;
  transfer.row_pieces = (extent.width + PIECE - 1) / PIECE;
  size_t pieces = transfer.row_pieces * extent.height * extent.depth;
  /* CUDA leaves overlap undefined; one thread at least makes it repeatable. */
  if (bytes < PARALLEL_BYTES || overlaps(&transfer))
    transfer_pieces(&transfer, 0, pieces);
  else
    plrt_pool_run(&(struct job){.run = transfer_pieces,
                                .context = &transfer,
                                .kind = (uintptr_t)transfer_pieces,
                                .items = pieces,
                                .item_cycles = smaller(extent.width, PIECE) / 8 + 20});
}

static cudaError_t copy(struct strided to, struct strided from, struct cudaExtent extent,
                        cudaStream_t stream) {
  (void)stream;
  run_transfer((struct transfer){.to = to, .from = from, .extent = extent});
  return cudaSuccess;
}

static cudaError_t fill(struct strided to, int value, struct cudaExtent extent,
                        cudaStream_t stream) {
  (void)stream;
  run_transfer((struct transfer){.to = to, .extent = extent, .value = value});
  return cudaSuccess;
}

static void touch_pages(void *start, uint64_t first, uint64_t end) {
  for (uint64_t page = first; page < end; page++) ((volatile char *)start)[page * PAGE] = 0;
}

static cudaError_t allocate(struct allocation *allocation, bool zeroed) {
  if (allocation->kind == REGISTERED) return cudaSuccess;
  bool fresh;
  size_t bytes = allocation->bytes;
  char *start = allocation->start = plrt_heap_allocate(bytes, &fresh);
  if (!start) return cudaErrorMemoryAllocation;
  if (!fresh && zeroed)
    fill((struct strided){.start = start}, 0, (struct cudaExtent){bytes, 1, 1}, NULL);
  /* As on a GPU, allocation pays for the pages and the first kernel does not. The threads that
   * touch them are the ones likely to use them, which places them well on a NUMA machine. */
  if (fresh && plrt_heap_can_commit(bytes))
    plrt_pool_run(&(struct job){.run = touch_pages,
                                .context = start,
                                .kind = (uintptr_t)touch_pages,
                                .items = (bytes + PAGE - 1) / PAGE,
                                .item_cycles = 12});
  return cudaSuccess;
}

static void release(const struct allocation *allocation) {
  if (allocation->kind != REGISTERED) plrt_heap_release(allocation->start, allocation->bytes);
}

static cudaError_t launch(const struct function *function, const polylift_launch *shape,
                          void **args, cudaStream_t stream, struct fault *fault) {
  (void)stream;
  plrt_cpu_launch(function->kernel, shape, args, fault);
  return cudaSuccess;
}

static cudaError_t wait_for(enum scope scope, void *handle, bool blocks) {
  (void)scope, (void)handle, (void)blocks;
  plrt_flush_output();
  return cudaSuccess;
}

/* Running work as it is submitted is an order that every stream and event allows. So a stream
 * holds nothing, and an event the time at which it was recorded. */
static cudaError_t create(enum scope kind, void **handle, unsigned flags, int priority) {
  (void)kind, (void)flags, (void)priority;
  *handle = plrt_new(sizeof(_Atomic uint64_t));
  return cudaSuccess;
}

static void destroy(enum scope kind, void *handle) {
  (void)kind;
  free(handle);
}

static cudaError_t record(cudaEvent_t event, cudaStream_t stream) {
  (void)stream;
  *(_Atomic uint64_t *)event = nanoseconds();
  return cudaSuccess;
}

static cudaError_t elapsed(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  int64_t difference = *(_Atomic uint64_t *)end - *(_Atomic uint64_t *)start;
  *milliseconds = (float)((double)difference / 1e6);
  return cudaSuccess;
}

static cudaError_t call(cudaStream_t stream, cudaStreamCallback_t callback, void *data) {
  plrt_flush_output();
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}

static void describe(cudaDeviceProp *properties) {
  plrt_processor_name(properties->name, sizeof properties->name);
  memcpy(properties->uuid.bytes, "polylift-cpu-000", sizeof properties->uuid.bytes);
  properties->multiProcessorCount = plrt_pool_size();
  properties->totalGlobalMem = plrt_heap_capacity();
  long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (cache <= 0) cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
  properties->l2CacheSize = cache > 0 ? smaller(cache, 1024 * MB) : MB;
  properties->clockRate = 1000000; /* kHz; clock() counts nanoseconds */
  /* Linux does not tell. Programs divide by these, so they are two channels of DDR4-3200. */
  properties->memoryClockRate = 1600000;
  properties->memoryBusWidth = 128;
}

const struct device plrt_cpu = {
    .describe = describe,
    .capacity = plrt_heap_capacity,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .fill = fill,
    .launch = launch,
    .wait = wait_for,
    .create = create,
    .destroy = destroy,
    .record = record,
    .elapsed = elapsed,
    .call = call,
};
