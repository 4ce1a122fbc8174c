/* What the files of arrays, textures and surfaces ask of each other. */
#ifndef POLYLIFT_RUNTIME_TEXTURES_H
#define POLYLIFT_RUNTIME_TEXTURES_H

#include "../api.h"
#include "polylift/texture_state.h"

#pragma GCC visibility push(hidden)

enum { MOST_LEVELS = 32, WORD = 4 /* kernels read narrow texels as whole words */ };

struct cudaMipmappedArray {
  unsigned count;
  cudaArray_t levels[MOST_LEVELS];
};

/* What kernels read: polylift/textures.h does the sampling, on every target. */
struct sampler {
  unsigned count;
  struct __polylift_texture levels[MOST_LEVELS];
};

/* arrays.c. 0 if no texture can have the format. */
size_t plrt_texel_bytes(const struct cudaChannelFormatDesc *format);

/* samplers.c. Checks a texture, and describes it. */
cudaError_t plrt_make_sampler(struct sampler *made, const struct cudaResourceDesc *resource,
                              const struct cudaTextureDesc *sampling);
cudaError_t plrt_upload_sampler(void *to, const struct sampler *sampler);

#pragma GCC visibility pop

#endif
