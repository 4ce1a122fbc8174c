/* Measures launches for `polylift tune`, when POLYLIFT_PROFILE names a file. */
#ifndef POLYLIFT_PROFILE_H
#define POLYLIFT_PROFILE_H

#include "api.h"

#pragma GCC visibility push(hidden)

struct measurement {
  const polylift_kernel *kernel;
  void **args;
  cudaStream_t stream;
  cudaEvent_t start, end;
  uint64_t before; /* the fingerprint of its arguments' memory, or 0 if none is taken */
};

/* False, at the cost of one test, unless launches are being measured. */
bool plrt_start_measuring(struct measurement *measurement, const void *stub);
/* Waits for the kernel. `is_coarsened` says that the launch took a coarsened entry point. */
void plrt_finish_measuring(struct measurement *measurement, bool is_coarsened);

#pragma GCC visibility pop

#endif
