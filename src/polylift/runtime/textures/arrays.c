/* CUDA arrays, which are ordinary device memory, and the copies that name them. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "textures.h"

enum { FACES = 6 };

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind) {
  return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

size_t plrt_texel_bytes(const struct cudaChannelFormatDesc *format) {
  int bits = format->x;
  bool has_size =
      bits == 32 || bits == 16 || (bits == 8 && format->f != cudaChannelFormatKindFloat);
  bool is_pair = format->y == bits, is_four = is_pair && format->z == bits && format->w == bits;
  if (!has_size || format->f > cudaChannelFormatKindFloat) return 0;
  if (!is_four && (format->z || format->w || (format->y && !is_pair))) return 0;
  return bits / 8 * (is_four ? 4 : is_pair ? 2 : 1);
}

static bool has_valid_shape(struct cudaExtent extent, unsigned flags) {
  if (!extent.width || flags >= 2 * cudaArrayTextureGather) return false;
  if (flags & cudaArrayLayered && !extent.depth) return false;
  if (flags & cudaArrayCubemap)
    return extent.width == extent.height &&
           (flags & cudaArrayLayered ? extent.depth % FACES == 0 : extent.depth == FACES);
  return flags & cudaArrayLayered || extent.height || !extent.depth;
}

cudaError_t cudaMalloc3DArray(cudaArray_t *made, const struct cudaChannelFormatDesc *format,
                              struct cudaExtent extent, unsigned flags) {
  REQUIRE_VALID(made && format && has_valid_shape(extent, flags));
  struct cudaArray array = {.format = *format, .extent = extent, .flags = flags};
  array.texel_bytes = plrt_texel_bytes(format);
  REQUIRE(array.texel_bytes, cudaErrorInvalidChannelDescriptor);
  array.rows = larger(extent.height, 1);
  array.slices = larger(extent.depth, 1);
  array.row_bytes = extent.width * array.texel_bytes;
  /* Kernels number the texels with an int, and read narrow ones as whole words. */
  size_t texels = saturating_product(saturating_product(extent.width, array.rows), array.slices);
  REQUIRE(texels <= INT32_MAX, cudaErrorMemoryAllocation);
  TRY(cudaMalloc((void **)&array.start, round_up(texels * array.texel_bytes, WORD)));
  *made = plrt_new(sizeof array);
  **made = array;
  plrt_keep(ARRAY, *made, *made, free);
  return cudaSuccess;
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                            size_t width, size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, format, (struct cudaExtent){width, height, 0}, flags);
}

static cudaError_t check_array(cudaArray_const_t array) {
  TRY(plrt_ready());
  REQUIRE(plrt_find(ARRAY, array), cudaErrorInvalidResourceHandle);
  return cudaSuccess;
}

static cudaError_t release(cudaArray_t array) {
  void *start = array->start;
  free(plrt_drop(ARRAY, array));
  return cudaFree(start);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  if (!array) return cudaSuccess;
  TRY(check_array(array));
  REQUIRE_VALID(!array->is_level);
  return release(array);
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *format, struct cudaExtent *extent,
                             unsigned *flags, cudaArray_t array) {
  TRY(check_array(array));
  if (format) *format = array->format;
  if (extent) *extent = array->extent;
  if (flags) *flags = array->flags;
  return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *format, cudaArray_const_t array) {
  REQUIRE_VALID(format);
  return cudaArrayGetInfo(format, NULL, NULL, (cudaArray_t)array);
}

static size_t halved(size_t size) { return size > 1 ? size / 2 : size; }

/* There is at least one level, and none after the one of a single texel. */
cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *made,
                                     const struct cudaChannelFormatDesc *format,
                                     struct cudaExtent extent, unsigned levels, unsigned flags) {
  REQUIRE_VALID(made);
  bool is_volume = !(flags & (cudaArrayLayered | cudaArrayCubemap)), is_last;
  cudaMipmappedArray_t mipmap = plrt_new(sizeof *mipmap);
  plrt_keep(MIPMAP, mipmap, mipmap, free);
  do {
    cudaError_t error = cudaMalloc3DArray(&mipmap->levels[mipmap->count], format, extent, flags);
    if (error) {
      cudaFreeMipmappedArray(mipmap);
      return error;
    }
    mipmap->levels[mipmap->count++]->is_level = true;
    is_last = larger(larger(extent.width, extent.height), is_volume ? extent.depth : 0) == 1;
    extent = (struct cudaExtent){halved(extent.width), halved(extent.height),
                                 is_volume ? halved(extent.depth) : extent.depth};
  } while (mipmap->count < levels && !is_last);
  *made = mipmap;
  return cudaSuccess;
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t *array, cudaMipmappedArray_const_t mipmap,
                                       unsigned level) {
  REQUIRE(plrt_find(MIPMAP, mipmap), cudaErrorInvalidResourceHandle);
  REQUIRE_VALID(array && level < mipmap->count);
  *array = mipmap->levels[level];
  return cudaSuccess;
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  cudaError_t error = cudaSuccess;
  if (!mipmap) return cudaSuccess;
  REQUIRE(plrt_drop(MIPMAP, mipmap), cudaErrorInvalidResourceHandle);
  for (unsigned level = 0; level < mipmap->count; level++) error = release(mipmap->levels[level]);
  free(mipmap);
  return error;
}

/* Where a rectangle starts. A copy without a height has a width of 0 here: it runs on from row to
 * row, and its end is checked as any copy's is. */
static cudaError_t locate(cudaArray_const_t array, size_t x, size_t y, size_t width, size_t height,
                          char **start) {
  TRY(check_array(array));
  REQUIRE_VALID(x <= array->row_bytes && width <= array->row_bytes - x);
  REQUIRE_VALID(y <= array->rows && height <= array->rows - y);
  *start = array->start + y * array->row_bytes + x;
  return cudaSuccess;
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
                                   size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
  char *start;
  TRY(locate(to, x, y, 0, 0, &start));
  return cudaMemcpyAsync(start, from, bytes, kind, stream);
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t bytes,
                              enum cudaMemcpyKind kind) {
  char *start;
  TRY(locate(to, x, y, 0, 0, &start));
  return cudaMemcpy(start, from, bytes, kind);
}

cudaError_t cudaMemcpyFromArrayAsync(void *to, cudaArray_const_t from, size_t x, size_t y,
                                     size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
  char *start;
  TRY(locate(from, x, y, 0, 0, &start));
  return cudaMemcpyAsync(to, start, bytes, kind, stream);
}

cudaError_t cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
                                enum cudaMemcpyKind kind) {
  char *start;
  TRY(locate(from, x, y, 0, 0, &start));
  return cudaMemcpy(to, start, bytes, kind);
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                                   size_t from_x, size_t from_y, size_t bytes,
                                   enum cudaMemcpyKind kind) {
  char *start;
  TRY(locate(from, from_x, from_y, 0, 0, &start));
  return cudaMemcpyToArray(to, to_x, to_y, start, bytes, kind);
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
                                     size_t pitch, size_t width, size_t height,
                                     enum cudaMemcpyKind kind, cudaStream_t stream) {
  char *start;
  TRY(locate(to, x, y, width, height, &start));
  return cudaMemcpy2DAsync(start, to->row_bytes, from, pitch, width, height, kind, stream);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
                                size_t width, size_t height, enum cudaMemcpyKind kind) {
  char *start;
  TRY(locate(to, x, y, width, height, &start));
  return cudaMemcpy2D(start, to->row_bytes, from, pitch, width, height, kind);
}

cudaError_t cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                       size_t y, size_t width, size_t height,
                                       enum cudaMemcpyKind kind, cudaStream_t stream) {
  char *start;
  TRY(locate(from, x, y, width, height, &start));
  return cudaMemcpy2DAsync(to, pitch, start, from->row_bytes, width, height, kind, stream);
}

cudaError_t cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, enum cudaMemcpyKind kind) {
  char *start;
  TRY(locate(from, x, y, width, height, &start));
  return cudaMemcpy2D(to, pitch, start, from->row_bytes, width, height, kind);
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                     cudaArray_const_t from, size_t from_x, size_t from_y,
                                     size_t width, size_t height, enum cudaMemcpyKind kind) {
  char *start;
  TRY(locate(from, from_x, from_y, width, height, &start));
  return cudaMemcpy2DToArray(to, to_x, to_y, start, from->row_bytes, width, height, kind);
}
