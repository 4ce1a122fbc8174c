/* Asynchronous copies to shared memory. Each has finished when it returns, which is one of the
 * orders that CUDA allows, so there is nothing to commit or to wait for. */
#ifndef POLYLIFT_CUDA_PIPELINE_PRIMITIVES_H
#define POLYLIFT_CUDA_PIPELINE_PRIMITIVES_H

#include <stdint.h> /* Programs count on this header to bring it in. */

#ifdef __CUDA__

/* `bytes` is 4, 8 or 16, and the alignment of both sides. The last `zeros` of them are not read. */
__POLYLIFT_API void __pipeline_memcpy_async(void *to, const void *from, size_t bytes,
                                            size_t zeros = 0) {
  if (zeros) {
    for (size_t i = 0; i < bytes; i++)
      ((char *)to)[i] = i < bytes - zeros ? ((const char *)from)[i] : 0;
  } else if (bytes == 16) {
    *(uint4 *)to = *(const uint4 *)from;
  } else if (bytes == 8) {
    *(uint2 *)to = *(const uint2 *)from;
  } else {
    *(unsigned *)to = *(const unsigned *)from;
  }
}
__POLYLIFT_API void __pipeline_commit() {}
__POLYLIFT_API void __pipeline_wait_prior(size_t) {}

#endif
#endif
