/* The texture and surface references of CUDA 11 and earlier.
 *
 * On the device, a reference is a variable that holds a texture object. The program sets its modes
 * in the host's variable, before binding it or after, so each launch looks for changes.
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "textures.h"

struct reference {
  struct reference *next;
  const void *shadow;
  bool is_surface, normalises;

  bool is_bound;
  struct cudaResourceDesc resource;
  size_t offset;

  void *object; /* null until a launch needs it */
  bool is_current;
  struct textureReference modes; /* that the object has, if it is current */
};

struct references {
  pthread_mutex_t lock; /* taken before the process's */
  struct reference *first;
};

void __cudaRegisterVar(const polylift_module *module, void *shadow, const char *unused,
                       const char *symbol);

static struct cudaTextureDesc sampling_of(const struct reference *reference) {
  if (reference->is_surface) return (struct cudaTextureDesc){0};
  const struct textureReference *modes = reference->shadow;
  return (struct cudaTextureDesc){
      .addressMode = {modes->addressMode[0], modes->addressMode[1], modes->addressMode[2]},
      .filterMode = modes->filterMode,
      .readMode = reference->normalises ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
      .sRGB = modes->sRGB,
      .normalizedCoords = modes->normalized,
      .mipmapFilterMode = modes->mipmapFilterMode,
      .mipmapLevelBias = modes->mipmapLevelBias,
      .minMipmapLevelClamp = modes->minMipmapLevelClamp,
      .maxMipmapLevelClamp = modes->maxMipmapLevelClamp,
  };
}

static void forget_object(void *record) {
  struct reference *reference = record;
  reference->object = NULL;
  reference->is_bound = reference->is_current = false;
}

/* Device code that never reads the reference may have no variable for it. */
static cudaError_t make_object(struct reference *reference) {
  struct buffer variable;
  cudaError_t last_error = this_thread()->last_error;
  TRY(cudaMalloc(&reference->object, sizeof(struct sampler)));
  plrt_keep(TEXTURE, reference, reference, forget_object);
  if (!plrt_find_variable(reference->shadow, &variable))
    return cudaMemcpyToSymbol(reference->shadow, &reference->object, sizeof reference->object, 0,
                              cudaMemcpyHostToDevice);
  this_thread()->last_error = last_error;
  return cudaSuccess;
}

/* A reference reads as zero unless it is bound to memory that still exists: all is border. */
static cudaError_t update(struct reference *reference) {
  struct cudaTextureDesc sampling = sampling_of(reference);
  struct sampler sampler;
  cudaError_t last_error = this_thread()->last_error;
  if (!reference->object) TRY(make_object(reference));
  cudaError_t error = cudaErrorInvalidValue;
  if (reference->is_bound) error = plrt_make_sampler(&sampler, &reference->resource, &sampling);
  if (error == cudaErrorInvalidValue || error == cudaErrorInvalidResourceHandle) {
    struct __polylift_texture_axis outside = {.before = -1, .after = -1};
    sampler.count = 1;
    sampler.levels[0] = (struct __polylift_texture){.start = (uintptr_t)reference->object,
                                                    .axes = {outside, outside, outside},
                                                    .layers = 1,
                                                    .channel_bytes = WORD};
    this_thread()->last_error = last_error;
  } else if (error) {
    return error;
  }
  /* Kernels that have not finished still read the old record. */
  if (this_process()->device->target) TRY(plrt_synchronize());
  TRY(plrt_upload_sampler(reference->object, &sampler));
  if (!reference->is_surface) memcpy(&reference->modes, reference->shadow, sizeof reference->modes);
  reference->is_current = true;
  return cudaSuccess;
}

static bool has_changed(const struct reference *reference) {
  return !reference->is_current ||
         (!reference->is_surface &&
          memcmp(&reference->modes, reference->shadow, sizeof reference->modes));
}

static cudaError_t update_all(void) {
  struct references *references = this_process()->references;
  cudaError_t error = cudaSuccess;
  pthread_mutex_lock(&references->lock);
  for (struct reference *each = references->first; each && !error; each = each->next)
    if (has_changed(each)) error = update(each);
  pthread_mutex_unlock(&references->lock);
  return error;
}

/* The loader runs one constructor at a time. */
static void add(const polylift_module *module, void *shadow, const char *symbol, bool is_surface,
                bool normalises) {
  struct process *process = this_process();
  if (!process->references) {
    process->references = plrt_new(sizeof *process->references);
    pthread_mutex_init(&process->references->lock, NULL);
    process->before_launch = update_all;
  }
  __cudaRegisterVar(module, shadow, NULL, symbol);
  struct references *references = process->references;
  struct reference *made = plrt_new(sizeof *made);
  pthread_mutex_lock(&references->lock);
  *made = (struct reference){.next = references->first,
                             .shadow = shadow,
                             .is_surface = is_surface,
                             .normalises = normalises};
  references->first = made;
  pthread_mutex_unlock(&references->lock);
}

void __cudaRegisterTexture(const polylift_module *module, void *shadow, const char *unused,
                           const char *symbol, int shape, int normalises) {
  (void)unused, (void)shape;
  add(module, shadow, symbol, false, normalises);
}

void __cudaRegisterSurface(const polylift_module *module, void *shadow, const char *unused,
                           const char *symbol) {
  (void)unused;
  add(module, shadow, symbol, true, false);
}

static cudaError_t find(const void *shadow, bool is_surface, struct reference **found) {
  struct references *references = this_process()->references;
  TRY(plrt_ready());
  *found = NULL;
  if (references) {
    pthread_mutex_lock(&references->lock);
    for (struct reference *each = references->first; each; each = each->next)
      if (each->shadow == shadow && each->is_surface == is_surface) *found = each;
    pthread_mutex_unlock(&references->lock);
  }
  REQUIRE(*found, is_surface ? cudaErrorInvalidSurface : cudaErrorInvalidTexture);
  return cudaSuccess;
}

/* With no resource, it unbinds. */
static cudaError_t bind(const void *shadow, bool is_surface,
                        const struct cudaResourceDesc *resource, size_t offset) {
  struct reference *reference;
  struct sampler checked;
  TRY(find(shadow, is_surface, &reference));
  struct cudaTextureDesc sampling = sampling_of(reference);
  if (resource) TRY(plrt_make_sampler(&checked, resource, &sampling));
  pthread_mutex_lock(&this_process()->references->lock);
  if (resource) reference->resource = *resource;
  reference->is_bound = resource;
  reference->offset = offset;
  reference->is_current = false;
  pthread_mutex_unlock(&this_process()->references->lock);
  return cudaSuccess;
}

/* A texture starts at a whole word. If memory does not, the program must add the offset itself. */
static cudaError_t align(const void *start, size_t *offset, size_t *skipped) {
  *skipped = (uintptr_t)start % WORD;
  REQUIRE_VALID(offset || !*skipped);
  if (offset) *offset = *skipped;
  return cudaSuccess;
}

cudaError_t cudaBindTexture(size_t *offset, const struct textureReference *reference,
                            const void *start, const struct cudaChannelFormatDesc *format,
                            size_t bytes) {
  size_t skipped;
  REQUIRE_VALID(format);
  TRY(align(start, offset, &skipped));
  struct cudaResourceDesc resource = {
      cudaResourceTypeLinear,
      {.linear = {(char *)start - skipped, *format, smaller(bytes, PTRDIFF_MAX) + skipped}}};
  return bind(reference, false, start ? &resource : NULL, skipped);
}

cudaError_t cudaBindTexture2D(size_t *offset, const struct textureReference *reference,
                              const void *start, const struct cudaChannelFormatDesc *format,
                              size_t width, size_t height, size_t pitch) {
  REQUIRE_VALID(format);
  if (offset) *offset = 0;
  struct cudaResourceDesc resource = {cudaResourceTypePitch2D,
                                      {.pitch2D = {(void *)start, *format, width, height, pitch}}};
  return bind(reference, false, &resource, 0);
}

/* An array knows its own format. */
cudaError_t cudaBindTextureToArray(const struct textureReference *reference,
                                   cudaArray_const_t array,
                                   const struct cudaChannelFormatDesc *format) {
  (void)format;
  struct cudaResourceDesc resource = {cudaResourceTypeArray, {.array = {(cudaArray_t)array}}};
  return bind(reference, false, &resource, 0);
}

cudaError_t cudaBindTextureToMipmappedArray(const struct textureReference *reference,
                                            cudaMipmappedArray_const_t mipmap,
                                            const struct cudaChannelFormatDesc *format) {
  (void)format;
  struct cudaResourceDesc resource = {cudaResourceTypeMipmappedArray,
                                      {.mipmap = {(cudaMipmappedArray_t)mipmap}}};
  return bind(reference, false, &resource, 0);
}

cudaError_t cudaBindSurfaceToArray(const struct surfaceReference *reference,
                                   cudaArray_const_t array,
                                   const struct cudaChannelFormatDesc *format) {
  (void)format;
  struct cudaResourceDesc resource = {cudaResourceTypeArray, {.array = {(cudaArray_t)array}}};
  return bind(reference, true, &resource, 0);
}

cudaError_t cudaUnbindTexture(const struct textureReference *reference) {
  return bind(reference, false, NULL, 0);
}

cudaError_t cudaGetTextureAlignmentOffset(size_t *offset, const struct textureReference *shadow) {
  struct reference *reference;
  TRY(find(shadow, false, &reference));
  REQUIRE_VALID(offset);
  REQUIRE(reference->is_bound, cudaErrorInvalidTextureBinding);
  *offset = reference->offset;
  return cudaSuccess;
}

cudaError_t cudaGetTextureReference(const struct textureReference **found, const void *symbol) {
  struct reference *reference;
  TRY(find(symbol, false, &reference));
  REQUIRE_VALID(found);
  *found = symbol;
  return cudaSuccess;
}

cudaError_t cudaGetSurfaceReference(const struct surfaceReference **found, const void *symbol) {
  struct reference *reference;
  TRY(find(symbol, true, &reference));
  REQUIRE_VALID(found);
  *found = symbol;
  return cudaSuccess;
}
