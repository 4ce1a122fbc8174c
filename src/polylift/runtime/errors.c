/* Error codes: each thread's last one, and the sticky one that a failed kernel leaves. */
#define _GNU_SOURCE
#include "api.h"

cudaError_t plrt_fail(cudaError_t error) { return this_thread()->last_error = error; }

cudaError_t plrt_sticky_error(void) {
  cudaError_t error = this_process()->sticky_error;
  return error ? plrt_fail(error) : cudaSuccess;
}

cudaError_t plrt_synchronize(void) {
  struct process *process = this_process();
  process->device->wait();
  cudaError_t error = process->pending_error;
  if (!error) return cudaSuccess;
  process->sticky_error = error;
  return plrt_fail(error);
}

cudaError_t cudaPeekAtLastError(void) {
  TRY(plrt_sticky_error());
  return this_thread()->last_error;
}

cudaError_t cudaGetLastError(void) {
  cudaError_t error = cudaPeekAtLastError();
  this_thread()->last_error = cudaSuccess;
  return error;
}

const char *cudaGetErrorName(cudaError_t error) {
  switch (error) {
#define POLYLIFT_ERROR(name, value, text) \
  case name: return #name;
#include "polylift/error_codes.h"
#undef POLYLIFT_ERROR
  }
  return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
  switch (error) {
#define POLYLIFT_ERROR(name, value, text) \
  case name: return text;
#include "polylift/error_codes.h"
#undef POLYLIFT_ERROR
  }
  return "unrecognized error code";
}
