/* Launching a kernel from a program that has no host half, such as the Python API. */
#ifndef POLYLIFT_EMBED_H
#define POLYLIFT_EMBED_H

#include "abi.h"

/* Runs module->kernels[kernel_index] to its end, and returns a cudaError_t. `distinct` is the
 * caller's word for POLYLIFT_LAUNCH_DISTINCT. A failure prints nothing and affects no later
 * call. */
int __polylift_rt_launch(const polylift_module *module, uint32_t kernel_index,
                         const uint32_t grid[3], const uint32_t block[3], uint32_t shared_bytes,
                         void **args, int distinct);

/* Why the calling thread's last __polylift_rt_launch failed; empty if it did not. */
const char *__polylift_rt_error_text(void);

#endif
