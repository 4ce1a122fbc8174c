/* Host memory that kernels must see but cannot reach: managed variables, which the host half names
 * directly, and on some OpenCL devices pinned memory. Each range has a twin on the device. A launch
 * that may use one waits for the device, copies it in, runs, and copies it out. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "gpu.h"

void plrt_add_mirror(struct gpu *gpu, struct mirror mirror) {
  mirror.next = gpu->mirrors;
  gpu->mirrors = plrt_new(sizeof mirror);
  *gpu->mirrors = mirror;
}

/* Those of an image, or else the one that starts at `host`. */
void plrt_drop_mirrors(struct gpu *gpu, const void *host, const struct image *image) {
  for (struct mirror **link = &gpu->mirrors, *mirror; (mirror = *link);) {
    if (mirror->image != image || (host && mirror->host != host)) {
      link = &mirror->next;
      continue;
    }
    *link = mirror->next;
    if (!image) plrt_unreserve(gpu, mirror->device);
    free(mirror);
  }
}

/* A managed variable gets its twin when its image is loaded. */
static cudaError_t load_owners(struct gpu *gpu, const char *shadow) {
  for (struct image *image = gpu->images; image; image = image->next)
    for (uint32_t slot = 0; !image->is_loaded && slot < image->record->variable_count; slot++)
      if (image->shadows[slot] == shadow) TRY(plrt_load(gpu, image));
  return cudaSuccess;
}

cudaError_t plrt_reflect(struct gpu *gpu, char **pointer) {
  struct allocation found = {.kind = DEVICE};
  plrt_find_allocation(*pointer, &found);
  if (found.kind == MANAGED_VARIABLE) TRY(load_owners(gpu, found.start));
  for (const struct mirror *mirror = gpu->mirrors; mirror; mirror = mirror->next) {
    size_t offset = (uintptr_t)*pointer - (uintptr_t)mirror->host;
    if (offset < mirror->bytes) {
      *pointer = mirror->device + offset;
      return cudaSuccess;
    }
  }
  if (gpu->reaches_pinned || (found.kind != PINNED && found.kind != REGISTERED)) return cudaSuccess;
  char *twin;
  TRY(plrt_reserve(gpu, found.bytes, false, &twin));
  plrt_add_mirror(gpu, (struct mirror){NULL, found.start, twin, found.bytes, NULL});
  *pointer = twin + (*pointer - found.start);
  return cudaSuccess;
}

/* Another image's managed variable may have been passed by its address, so every mirror counts. */
cudaError_t plrt_copy_mirrors(struct gpu *gpu, bool to_device) {
  if (gpu->mirrors) TRY(gpu->device.wait(WHOLE_DEVICE, NULL, true));
  for (const struct mirror *each = gpu->mirrors; each; each = each->next)
    TRY(to_device ? plrt_transfer(gpu, each->device, each->host, each->bytes)
                  : plrt_transfer(gpu, each->host, each->device, each->bytes));
  return cudaSuccess;
}
