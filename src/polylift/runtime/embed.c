/* Launches for a program that has no host half, on the CPU. */
#define _GNU_SOURCE
#include "embed.h"

#include "cpu.h"

int __polylift_rt_launch(const polylift_module *module, uint32_t kernel_index,
                         const uint32_t grid[3], const uint32_t block[3], uint32_t shared_bytes,
                         void **args, int distinct) {
  struct fault *fault = &this_thread()->fault;
  if (kernel_index >= module->kernel_count)
    return plrt_refuse(fault, cudaErrorInvalidDeviceFunction, "the module has no kernel number %u",
                       kernel_index);
  const polylift_kernel *kernel = &module->kernels[kernel_index];
  polylift_launch shape = {{grid[0], grid[1], grid[2]},
                           {block[0], block[1], block[2]},
                           shared_bytes,
                           distinct && kernel->exclusive ? POLYLIFT_LAUNCH_DISTINCT : 0};
  uint32_t room = MAX_SHARED_BYTES - smaller(kernel->static_shared_bytes, MAX_SHARED_BYTES);
  TRY(plrt_check_shape(kernel, &shape, room, fault));
  plrt_cpu_launch(kernel, &shape, args, fault);
  plrt_flush_output();
  return fault->error;
}

const char *__polylift_rt_error_text(void) {
  const struct fault *fault = &this_thread()->fault;
  return fault->error ? fault->message : "";
}
