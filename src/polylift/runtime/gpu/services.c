/* The host's side of services.cu: gives an image its state, and reads it back after a wait. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "polylift/device_state.h"

typedef struct __polylift_device_state device_state;

_Static_assert(sizeof(device_state) <= __POLYLIFT_STATE_BYTES, "the variables follow the state");

/* Larger than CUDA's defaults, since records hold their texts and blocks are powers of two. */
enum { LEAST_OUTPUT = 16 * MB, MOST_OUTPUT = 1024 * MB, HEAP_FACTOR = 4 };
#define MOST_HEAP (32ull << 30)

#define WRITE(field, value) \
  plrt_transfer(gpu, image->state + offsetof(device_state, field), &(value), sizeof(value))

static cudaError_t make_state(struct gpu *gpu, struct image *image) {
  static const device_state empty;
  size_t table = image->record->variable_count * sizeof(char *);
  char *pointer;
  TRY(plrt_reserve(gpu, __POLYLIFT_STATE_BYTES + table, false, &image->state));
  TRY(plrt_transfer(gpu, image->state, &empty, sizeof empty));
  if (gpu->device.target == POLYLIFT_SPIRV)
    return plrt_transfer(gpu, image->state + __POLYLIFT_STATE_BYTES, image->addresses, table);
  TRY(gpu->find_variable(image->native, "__polylift_state_address", &pointer));
  return plrt_transfer(gpu, pointer, &image->state, sizeof image->state);
}

cudaError_t plrt_prepare_services(struct gpu *gpu, struct image *image, uint32_t kernel_flags) {
  const struct settings *settings = &this_process()->settings;
  cudaError_t error = image->state ? cudaSuccess : make_state(gpu, image);
  if (error) {
    plrt_unreserve(gpu, image->state);
    image->state = NULL;
    return error;
  }
  if (kernel_flags & POLYLIFT_USES_OUTPUT && !image->output) {
    size_t wanted = round_up(saturating_product(4, settings->limits[cudaLimitPrintfFifoSize]), 8);
    image->output_capacity = smaller(larger(wanted, LEAST_OUTPUT), MOST_OUTPUT);
    TRY(plrt_reserve(gpu, image->output_capacity, false, &image->output));
    TRY(WRITE(output, image->output));
    TRY(WRITE(output_capacity, image->output_capacity));
  }
  if (kernel_flags & POLYLIFT_USES_HEAP && !image->heap) {
    uint64_t limit = smaller(settings->limits[cudaLimitMallocHeapSize], MOST_HEAP);
    uint64_t capacity = smaller(HEAP_FACTOR * limit, MOST_HEAP);
    while ((error = plrt_reserve(gpu, capacity, false, &image->heap)) && capacity > limit)
      capacity = larger(capacity / 2, limit);
    TRY(error);
    TRY(WRITE(heap, image->heap));
    TRY(WRITE(heap_capacity, capacity));
  }
  if (kernel_flags & POLYLIFT_USES_OUTPUT) {
    image->unread_launch = gpu->launches + 1;
    gpu->has_unread = true;
  }
  return cudaSuccess;
}

static cudaError_t print_records(struct gpu *gpu, const struct image *image, size_t used) {
  size_t bytes = smaller(used, image->output_capacity), at = 0;
  char *records = plrt_new(bytes + 8);
  cudaError_t error = plrt_transfer(gpu, records, image->output, bytes);
  for (uint64_t size; !error && at + sizeof size <= bytes; at += size) {
    memcpy(&size, records + at, sizeof size);
    if (size <= sizeof size || size % 8 || size > bytes - at) break;
    plrt_print_record(records + at + sizeof size, size - sizeof size);
  }
  free(records);
  plrt_flush_output();
  if (!error && at < used)
    fputs("polylift: warning: kernels printed more than their buffer holds, and the rest is lost; "
          "raise cudaLimitPrintfFifoSize\n",
          stderr);
  return error;
}

static cudaError_t report(device_state *state) {
  if (state->fault != __POLYLIFT_FAULT_ASSERT)
    return plrt_explain(cudaErrorLaunchFailure, "a kernel executed a trap");
  const size_t third = __POLYLIFT_FAULT_TEXT / 3;
  state->text[__POLYLIFT_FAULT_TEXT - 1] = 0;
  return plrt_explain(cudaErrorAssert,
                      "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.",
                      state->text, state->line, state->text + third, state->block[0],
                      state->block[1], state->block[2], state->thread[0], state->thread[1],
                      state->thread[2], state->text + 2 * third);
}

/* Kernels on other streams may be writing, so if there is anything to read, it waits for them. */
static cudaError_t read_state(struct gpu *gpu, struct image *image) {
  static const unsigned zeros[2];
  device_state state;
  TRY(plrt_transfer(gpu, &state, image->state, sizeof zeros));
  if (!state.fault && !state.output_used) return cudaSuccess;
  TRY(gpu->device.wait(WHOLE_DEVICE, NULL, true));
  image->unread_launch = 0;
  TRY(plrt_transfer(gpu, &state, image->state, sizeof state));
  TRY(plrt_transfer(gpu, image->state, zeros, sizeof zeros));
  if (state.output_used) TRY(print_records(gpu, image, state.output_used));
  return state.fault ? report(&state) : cudaSuccess;
}

cudaError_t plrt_gpu_collect(const struct device *self, enum scope scope, void *handle,
                             bool blocks) {
  struct gpu *gpu = (struct gpu *)self;
  uint64_t earlier = gpu->launches;
  TRY(self->wait(scope, handle, blocks));
  if (!gpu->has_unread || gpu->is_exiting) return cudaSuccess;
  pthread_mutex_lock(&gpu->lock);
  bool saw_all = scope == WHOLE_DEVICE || (scope == STREAM && !handle && !gpu->uses_streams);
  bool has_unread = false;
  cudaError_t first = cudaSuccess;
  for (struct image *image = gpu->images; image; image = image->next) {
    cudaError_t error = image->unread_launch ? read_state(gpu, image) : cudaSuccess;
    if (saw_all && image->unread_launch <= earlier) image->unread_launch = 0;
    has_unread |= image->unread_launch != 0;
    if (!first) first = error;
  }
  gpu->has_unread = has_unread;
  pthread_mutex_unlock(&gpu->lock);
  return first;
}
