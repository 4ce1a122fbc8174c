/* Texture and surface objects. Each is the device address of a record that describes it. */
#define _GNU_SOURCE
#include <math.h>
#include <stdlib.h>

#include "textures.h"

enum { BORDER = -1 };

struct texture {
  struct cudaResourceDesc resource;
  struct cudaTextureDesc sampling;
};

/* Wrapping and mirroring need normalised coordinates; without them they clamp. */
static struct __polylift_texture_axis axis_of(int size, enum cudaTextureAddressMode mode,
                                              bool is_normalised) {
  struct __polylift_texture_axis axis = {
      .scale = is_normalised ? size : 1, .size = size, .after = size - 1};
  if (mode == cudaAddressModeBorder) {
    axis.before = axis.after = BORDER;
  } else if (is_normalised && mode == cudaAddressModeWrap) {
    axis.period = axis.frequency = 1, axis.fold = INFINITY, axis.top = 0x1.fffffep-1f;
    axis.before = size - 1, axis.after = 0;
  } else if (is_normalised && mode == cudaAddressModeMirror) {
    axis.period = axis.fold = 2, axis.frequency = 0.5f, axis.top = 1;
  }
  return axis;
}

static cudaError_t describe_format(struct __polylift_texture *level, const struct cudaArray *array,
                                   const struct cudaTextureDesc *sampling) {
  const struct cudaChannelFormatDesc *format = &array->format;
  bool is_real = format->f == cudaChannelFormatKindFloat;
  bool normalises = !is_real && sampling->readMode == cudaReadModeNormalizedFloat;
  REQUIRE(!normalises || format->x < 32, cudaErrorInvalidNormSetting);
  REQUIRE(!level->is_linear || is_real || normalises, cudaErrorInvalidFilterSetting);
  level->texel_bytes = array->texel_bytes;
  level->channel_bytes = format->x / 8;
  level->channels = level->texel_bytes / level->channel_bytes;
  level->is_signed = format->f == cudaChannelFormatKindSigned;
  level->is_half = is_real && format->x == 16;
  if (normalises) level->divisor = (1 << (format->x - level->is_signed)) - 1;
  if (!normalises && !level->is_half)
    level->plain_layout = 256 * level->texel_bytes + level->channel_bytes;
  return cudaSuccess;
}

static cudaError_t add_level(struct sampler *sampler, const struct cudaArray *array,
                             const struct cudaTextureDesc *sampling) {
  struct __polylift_texture *level = &sampler->levels[sampler->count++];
  size_t sizes[3] = {array->extent.width, array->rows, array->slices};
  *level = (struct __polylift_texture){
      .start = (uintptr_t)array->start,
      .row_texels = array->row_bytes / array->texel_bytes,
      .slice_texels = array->row_bytes / array->texel_bytes * array->rows,
      .layers = array->slices,
      .is_linear = sampling->filterMode == cudaFilterModeLinear,
      .blends_levels = sampling->mipmapFilterMode == cudaFilterModeLinear,
      .level_bias = sampling->mipmapLevelBias,
  };
  TRY(describe_format(level, array, sampling));
  for (int i = 0; i < 4; i++) level->border[i] = sampling->borderColor[i];
  bool is_cube = array->flags & cudaArrayCubemap, clamps = !level->is_linear;
  for (int i = 0; i < 3; i++) {
    enum cudaTextureAddressMode mode = is_cube ? cudaAddressModeClamp : sampling->addressMode[i];
    REQUIRE_VALID(mode <= cudaAddressModeBorder);
    level->axes[i] = axis_of(sizes[i], mode, is_cube || sampling->normalizedCoords);
    clamps &= mode != cudaAddressModeBorder && (!level->axes[i].period || sizes[i] == 1);
  }
  level->nearest_layout = clamps ? level->plain_layout : 0;
  return cudaSuccess;
}

/* Memory that the program laid out itself. It has no rows if `height` is 0. */
static cudaError_t add_memory(struct sampler *sampler, char *start,
                              struct cudaChannelFormatDesc format, size_t width, size_t height,
                              size_t pitch, struct cudaTextureDesc sampling) {
  struct cudaArray array = {
      .start = start, .format = format, .rows = larger(height, 1), .slices = 1};
  struct allocation owner;
  array.texel_bytes = plrt_texel_bytes(&format);
  REQUIRE(array.texel_bytes, cudaErrorInvalidChannelDescriptor);
  REQUIRE_VALID(plrt_find_allocation(start, &owner));
  REQUIRE_VALID((uintptr_t)start % larger(array.texel_bytes, WORD) == 0);
  size_t room = owner.bytes - (start - owner.start);
  if (!height) {
    /* A size may run past the allocation, and by default a reference's does. */
    width = smaller(smaller(pitch, room) / array.texel_bytes, INT32_MAX);
    pitch = width * array.texel_bytes;
    sampling = (struct cudaTextureDesc){.readMode = sampling.readMode};
  }
  REQUIRE_VALID(pitch % array.texel_bytes == 0 && width <= pitch / array.texel_bytes);
  REQUIRE_VALID(saturating_product(pitch / array.texel_bytes, array.rows) <= INT32_MAX);
  REQUIRE_VALID((width || !height) && pitch * (array.rows - 1) + width * array.texel_bytes <= room);
  array.extent.width = width;
  array.row_bytes = pitch;
  return add_level(sampler, &array, &sampling);
}

static cudaError_t add_mipmap(struct sampler *sampler, cudaMipmappedArray_const_t mipmap,
                              struct cudaTextureDesc sampling) {
  REQUIRE(plrt_find(MIPMAP, mipmap), cudaErrorInvalidResourceHandle);
  sampling.normalizedCoords = true;
  for (unsigned i = 0; i < mipmap->count; i++)
    TRY(add_level(sampler, mipmap->levels[i], &sampling));
  struct __polylift_texture *first = &sampler->levels[0];
  first->last_level = fminf(fmaxf(sampling.maxMipmapLevelClamp, 0), mipmap->count - 1);
  first->first_level = fminf(fmaxf(sampling.minMipmapLevelClamp, 0), first->last_level);
  return cudaSuccess;
}

cudaError_t plrt_make_sampler(struct sampler *made, const struct cudaResourceDesc *resource,
                              const struct cudaTextureDesc *sampling) {
  const __typeof__(resource->res) *is = &resource->res;
  made->count = 0;
  REQUIRE(!sampling->sRGB, cudaErrorNotSupported);
  switch (resource->resType) {
  case cudaResourceTypeArray:
    REQUIRE(plrt_find(ARRAY, is->array.array), cudaErrorInvalidResourceHandle);
    return add_level(made, is->array.array, sampling);
  case cudaResourceTypeMipmappedArray: return add_mipmap(made, is->mipmap.mipmap, *sampling);
  case cudaResourceTypeLinear:
    return add_memory(made, is->linear.devPtr, is->linear.desc, 0, 0, is->linear.sizeInBytes,
                      *sampling);
  case cudaResourceTypePitch2D:
    REQUIRE_VALID(is->pitch2D.height);
    return add_memory(made, is->pitch2D.devPtr, is->pitch2D.desc, is->pitch2D.width,
                      is->pitch2D.height, is->pitch2D.pitchInBytes, *sampling);
  }
  return plrt_fail(cudaErrorInvalidValue);
}

cudaError_t plrt_upload_sampler(void *to, const struct sampler *sampler) {
  size_t bytes = sampler->count * sizeof *sampler->levels;
  return cudaMemcpy(to, sampler->levels, bytes, cudaMemcpyHostToDevice);
}

static cudaError_t create(enum object_kind kind, unsigned long long *object,
                          struct texture texture) {
  struct sampler sampler;
  void *address;
  TRY(plrt_ready());
  TRY(plrt_make_sampler(&sampler, &texture.resource, &texture.sampling));
  TRY(cudaMalloc(&address, sampler.count * sizeof *sampler.levels));
  struct texture *kept = plrt_new(sizeof *kept);
  *kept = texture;
  plrt_keep(kind, address, kept, free);
  *object = (uintptr_t)address;
  return plrt_upload_sampler(address, &sampler);
}

static cudaError_t destroy(enum object_kind kind, unsigned long long object) {
  struct texture *texture = plrt_drop(kind, (void *)object);
  REQUIRE_VALID(texture || !object);
  free(texture);
  return cudaFree((void *)object);
}

static cudaError_t resource_of(enum object_kind kind, unsigned long long object,
                               struct cudaResourceDesc *resource) {
  const struct texture *texture = plrt_find(kind, (void *)object);
  REQUIRE_VALID(texture && resource);
  *resource = texture->resource;
  return cudaSuccess;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *object,
                                    const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *sampling,
                                    const struct cudaResourceViewDesc *view) {
  REQUIRE_VALID(object && resource && sampling);
  REQUIRE(!view, cudaErrorNotSupported);
  return create(TEXTURE, object, (struct texture){*resource, *sampling});
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *object,
                                    const struct cudaResourceDesc *resource) {
  REQUIRE_VALID(object && resource && resource->resType == cudaResourceTypeArray);
  return create(SURFACE, object, (struct texture){.resource = *resource});
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t object) {
  return destroy(TEXTURE, object);
}
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t object) {
  return destroy(SURFACE, object);
}

cudaError_t cudaGetTextureObjectResourceDesc(struct cudaResourceDesc *resource,
                                             cudaTextureObject_t object) {
  return resource_of(TEXTURE, object, resource);
}

cudaError_t cudaGetSurfaceObjectResourceDesc(struct cudaResourceDesc *resource,
                                             cudaSurfaceObject_t object) {
  return resource_of(SURFACE, object, resource);
}

cudaError_t cudaGetTextureObjectTextureDesc(struct cudaTextureDesc *sampling,
                                            cudaTextureObject_t object) {
  const struct texture *texture = plrt_find(TEXTURE, (void *)object);
  REQUIRE_VALID(texture && sampling);
  *sampling = texture->sampling;
  return cudaSuccess;
}
