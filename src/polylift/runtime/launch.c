/* Checks a launch as CUDA would, and hands it to the device. */
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "profile.h"

cudaError_t plrt_refuse(struct fault *fault, cudaError_t error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(fault->message, sizeof fault->message, format, arguments);
  va_end(arguments);
  return fault->error = error;
}

cudaError_t plrt_check_shape(const polylift_kernel *kernel, const polylift_launch *shape,
                             uint32_t max_shared_bytes, struct fault *fault) {
  static const uint32_t max_grid[3] = {INT32_MAX, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT};
  static const uint32_t max_block[3] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH};
  for (int axis = 0; axis < 3; axis++) {
    if (!shape->grid[axis] || shape->grid[axis] > max_grid[axis])
      return plrt_refuse(fault, cudaErrorInvalidConfiguration,
                         "grid.%c is %u; it must be from 1 to %u", 'x' + axis, shape->grid[axis],
                         max_grid[axis]);
    if (!shape->block[axis] || shape->block[axis] > max_block[axis])
      return plrt_refuse(fault, cudaErrorInvalidConfiguration,
                         "block.%c is %u; it must be from 1 to %u", 'x' + axis, shape->block[axis],
                         max_block[axis]);
  }
  uint32_t threads = shape->block[0] * shape->block[1] * shape->block[2];
  if (threads > MAX_BLOCK_THREADS)
    return plrt_refuse(fault, cudaErrorInvalidConfiguration,
                       "the block has %u threads; the limit is %u", threads, MAX_BLOCK_THREADS);
  if (threads > kernel->max_threads)
    return plrt_refuse(fault, cudaErrorInvalidValue,
                       "the block has %u threads; the kernel's __launch_bounds__ allow %u", threads,
                       kernel->max_threads);
  if (shape->dynamic_shared_bytes > max_shared_bytes)
    return plrt_refuse(fault, cudaErrorInvalidValue,
                       "the launch asks for %u bytes of dynamic shared memory; the limit is %u",
                       shape->dynamic_shared_bytes, max_shared_bytes);
  return cudaSuccess;
}

cudaError_t plrt_check_launch(const void *stub, const polylift_launch *shape, void **args,
                              struct function **function) {
  struct fault *fault = &this_thread()->fault;
  TRY(plrt_find_function(stub, function));
  const polylift_kernel *kernel = (*function)->kernel;
  if (plrt_check_shape(kernel, shape, (*function)->max_dynamic_shared_bytes, fault))
    return plrt_fail(fault->error);
  REQUIRE_VALID(args || !kernel->parameter_count);
  return cudaSuccess;
}

void **plrt_copy_arguments(const polylift_kernel *kernel, void **args) {
  enum { ALIGNMENT = 64 };
  size_t table_bytes = round_up((kernel->parameter_count + 1) * sizeof *args, ALIGNMENT);
  size_t bytes = table_bytes;
  for (uint32_t i = 0; i < kernel->parameter_count; i++)
    bytes += round_up(kernel->parameter_sizes[i], ALIGNMENT);
  void **table = aligned_alloc(ALIGNMENT, bytes);
  if (!table) plrt_fatal("out of memory");
  char *value = (char *)table + table_bytes;
  for (uint32_t i = 0; i < kernel->parameter_count; i++) {
    table[i] = memcpy(value, args[i], kernel->parameter_sizes[i]);
    value += round_up(kernel->parameter_sizes[i], ALIGNMENT);
  }
  return table;
}

cudaError_t plrt_launch_kernel(const void *stub, polylift_launch shape, void **args,
                               cudaStream_t stream, launch_function *launch) {
  struct process *process = this_process();
  struct fault *fault = &this_thread()->fault;
  struct function *function;
  TRY(plrt_check_stream(stream));
  TRY(plrt_check_launch(stub, &shape, args, &function));
  RETURN_IF_CAPTURED(stream, KERNEL_WORK, .kernel = {stub, shape, args, launch});
  const polylift_kernel *kernel = function->kernel;

  /* A GPU accepts launches behind a kernel that has failed unseen, and never runs them. */
  if (process->pending_error) return cudaSuccess;
  if (process->before_launch) TRY(process->before_launch());
  if (kernel->exclusive && plrt_arguments_are_distinct(kernel, args))
    shape.flags |= POLYLIFT_LAUNCH_DISTINCT;
  struct measurement measurement = {.kernel = kernel, .args = args, .stream = stream};
  bool is_measured = plrt_start_measuring(&measurement, stub);
  if (!launch) launch = process->device->launch;
  cudaError_t refusal = launch(function, &shape, args, stream, fault);
  cudaError_t failure = fault->error;
  if (is_measured) plrt_finish_measuring(&measurement, this_thread()->was_coarsened);
  if (refusal) return plrt_outcome(refusal);
  if (failure) {
    fprintf(stderr, "%s\n", fault->message);
    atomic_compare_exchange_strong(&process->pending_error, &(int){cudaSuccess}, failure);
  }
  return process->launch_blocking ? plrt_synchronize() : cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **args,
                             size_t shared_bytes, cudaStream_t stream) {
  return plrt_launch_kernel(stub, plrt_shape(grid, block, shared_bytes), args, stream, NULL);
}

/* A stack, since a kernel's arguments are evaluated after this and may launch kernels too. */
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  struct thread *thread = this_thread();
  /* An argument that throws leaves its entry behind, so a full stack drops the oldest. */
  thread->configurations[thread->configuration_count++ % MAX_NESTED_LAUNCHES] =
      (struct configuration){grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
  struct thread *thread = this_thread();
  /* The stub ignores the result and launches, so a missing shape must be an invalid one. */
  struct configuration top = {0};
  bool present = thread->configuration_count > 0;
  if (present) top = thread->configurations[--thread->configuration_count % MAX_NESTED_LAUNCHES];
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return present ? cudaSuccess : cudaErrorMissingConfiguration;
}
