/* Copies and memsets. Every form is checked and run as a 3-D one; a copy without a stream
 * waits for the default one, before and after. */
#define _GNU_SOURCE
#include "api.h"

size_t plrt_span(struct strided side, struct cudaExtent extent) {
  size_t span = extent.width;
  if (__builtin_add_overflow(span, saturating_product(extent.height - 1, side.row_pitch), &span) ||
      __builtin_add_overflow(span, saturating_product(extent.depth - 1, side.slice_pitch), &span))
    return SIZE_MAX;
  return span;
}

static bool is_contiguous(struct strided side, struct cudaExtent extent) {
  return (extent.height == 1 || side.row_pitch == extent.width) &&
         (extent.depth == 1 || side.slice_pitch == extent.width * extent.height);
}

struct cudaExtent plrt_flatten(struct strided to, struct strided from, struct cudaExtent extent) {
  if (!is_contiguous(to, extent) || (from.start && !is_contiguous(from, extent))) return extent;
  return (struct cudaExtent){extent.width * extent.height * extent.depth, 1, 1};
}

static cudaError_t wait_for_default(void) { return plrt_wait(STREAM, NULL, true); }

/* The device can reach only memory that the API knows, and nothing may run past its end. */
static bool is_valid(struct strided side, struct cudaExtent extent, bool on_device) {
  struct allocation allocation;
  size_t span = plrt_span(side, extent);
  if (!side.start || span > PTRDIFF_MAX) return false;
  if (!plrt_find_allocation(side.start, &allocation)) return !on_device;
  if (allocation.kind == REGISTERED && !on_device) return true;
  return span <= allocation.bytes - (side.start - allocation.start);
}

cudaError_t plrt_plan_copy(struct work *copy, struct strided to, struct strided from,
                           struct cudaExtent extent, enum cudaMemcpyKind kind) {
  REQUIRE(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  *copy = (struct work){.kind = COPY_WORK, .copy = {to, from, extent, kind}};
  if (plrt_is_empty(extent)) return cudaSuccess;
  bool both = kind == cudaMemcpyDeviceToDevice;
  REQUIRE_VALID(is_valid(to, extent, both || kind == cudaMemcpyHostToDevice));
  struct allocation literal;
  REQUIRE_VALID(is_valid(from, extent, both || kind == cudaMemcpyDeviceToHost) ||
                (plrt_find_literal(from.start, &literal) &&
                 plrt_span(from, extent) <= literal.bytes));
  return cudaSuccess;
}

static cudaError_t submit(const struct work *work, cudaStream_t stream) {
  cudaError_t result;
  if (plrt_is_empty(work->copy.extent)) return cudaSuccess;
  if (plrt_captured(stream, work, &result)) return result;
  const struct device *device = this_process()->device;
  return plrt_outcome(device->copy(work->copy.to, work->copy.from, work->copy.extent, stream));
}

static cudaError_t copy(struct strided to, struct strided from, struct cudaExtent extent,
                        enum cudaMemcpyKind kind, cudaStream_t stream) {
  struct work work;
  TRY(plrt_check_stream(stream));
  TRY(plrt_plan_copy(&work, to, from, extent, kind));
  return submit(&work, stream);
}

static cudaError_t fill(struct strided to, int value, struct cudaExtent extent,
                        cudaStream_t stream) {
  TRY(plrt_check_stream(stream));
  if (plrt_is_empty(extent)) return cudaSuccess;
  REQUIRE_VALID(extent.width <= to.row_pitch || (extent.height == 1 && extent.depth == 1));
  REQUIRE_VALID(is_valid(to, extent, true));
  RETURN_IF_CAPTURED(stream, FILL_WORK, .fill = {to, extent, (unsigned char)value, 1});
  return plrt_outcome(this_process()->device->fill(to, value, extent, stream));
}

static struct strided rows(const void *start, size_t pitch) {
  return (struct strided){(char *)start, pitch, 0};
}

static struct strided slices(struct cudaPitchedPtr pointer, struct cudaPos at) {
  size_t slice_pitch = saturating_product(pointer.pitch, pointer.ysize);
  uintptr_t start = (uintptr_t)pointer.ptr + at.z * slice_pitch + at.y * pointer.pitch + at.x;
  return (struct strided){(char *)start, pointer.pitch, slice_pitch};
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy(rows(to, 0), rows(from, 0), (struct cudaExtent){bytes, 1, 1}, kind, stream);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
  TRY(wait_for_default());
  TRY(cudaMemcpyAsync(to, from, bytes, kind, NULL));
  return wait_for_default();
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream) {
  REQUIRE(!height || (width <= to_pitch && width <= from_pitch), cudaErrorInvalidPitchValue);
  return copy(rows(to, to_pitch), rows(from, from_pitch), (struct cudaExtent){width, height, 1},
              kind, stream);
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind) {
  TRY(wait_for_default());
  TRY(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, NULL));
  return wait_for_default();
}

/* One side of a box is in an array or behind a pointer. In an array, `at.x` counts texels. */
static cudaError_t find_box(cudaArray_t array, struct cudaPitchedPtr pointer, struct cudaPos at,
                            struct cudaExtent extent, struct strided *side) {
  if (array) {
    REQUIRE_VALID(!pointer.ptr && at.z <= array->slices && extent.depth <= array->slices - at.z);
    pointer = (struct cudaPitchedPtr){array->start, array->row_bytes, 0, array->rows};
    at.x = saturating_product(at.x, array->texel_bytes);
  }
  *side = slices(pointer, at);
  if (plrt_is_empty(extent)) return cudaSuccess;
  REQUIRE(extent.width <= pointer.pitch,
          array ? cudaErrorInvalidValue : cudaErrorInvalidPitchValue);
  REQUIRE_VALID(pointer.ptr && at.x <= pointer.pitch - extent.width);
  if (array || extent.depth > 1 || at.z)
    REQUIRE_VALID(extent.height <= pointer.ysize && at.y <= pointer.ysize - extent.height);
  return cudaSuccess;
}

/* If either side is an array, the width counts texels. */
cudaError_t plrt_plan_box_copy(struct work *copy, const struct cudaMemcpy3DParms *p) {
  struct strided to, from;
  REQUIRE_VALID(p);
  REQUIRE(!p->dstArray || plrt_find(ARRAY, p->dstArray), cudaErrorInvalidResourceHandle);
  REQUIRE(!p->srcArray || plrt_find(ARRAY, p->srcArray), cudaErrorInvalidResourceHandle);
  struct cudaExtent extent = p->extent;
  cudaArray_t array = p->dstArray ? p->dstArray : p->srcArray;
  if (array) extent.width = saturating_product(extent.width, array->texel_bytes);
  REQUIRE_VALID(!p->srcArray || p->srcArray->texel_bytes == array->texel_bytes);
  TRY(find_box(p->dstArray, p->dstPtr, p->dstPos, extent, &to));
  TRY(find_box(p->srcArray, p->srcPtr, p->srcPos, extent, &from));
  return plrt_plan_copy(copy, to, from, extent, p->kind);
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *parameters, cudaStream_t stream) {
  struct work work;
  TRY(plrt_check_stream(stream));
  TRY(plrt_plan_box_copy(&work, parameters));
  return submit(&work, stream);
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *parameters) {
  TRY(wait_for_default());
  TRY(cudaMemcpy3DAsync(parameters, NULL));
  return wait_for_default();
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t bytes, cudaStream_t stream) {
  REQUIRE_DEVICE(to_device);
  REQUIRE_DEVICE(from_device);
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                           size_t bytes) {
  TRY(wait_for_default());
  TRY(cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, NULL));
  return wait_for_default();
}

cudaError_t cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *p, cudaStream_t stream) {
  REQUIRE_VALID(p);
  REQUIRE_DEVICE(p->dstDevice);
  REQUIRE_DEVICE(p->srcDevice);
  struct cudaMemcpy3DParms box = {p->srcArray, p->srcPos, p->srcPtr, p->dstArray,
                                  p->dstPos,   p->dstPtr, p->extent, cudaMemcpyDeviceToDevice};
  return cudaMemcpy3DAsync(&box, stream);
}

cudaError_t cudaMemcpy3DPeer(const struct cudaMemcpy3DPeerParms *parameters) {
  TRY(wait_for_default());
  TRY(cudaMemcpy3DPeerAsync(parameters, NULL));
  return wait_for_default();
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
  return fill(rows(to, 0), value, (struct cudaExtent){bytes, 1, 1}, stream);
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill(rows(to, pitch), value, (struct cudaExtent){width, height, 1}, stream);
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr to, int value, struct cudaExtent extent,
                              cudaStream_t stream) {
  REQUIRE_VALID(extent.depth <= 1 || extent.height <= to.ysize);
  return fill(slices(to, (struct cudaPos){0, 0, 0}), value, extent, stream);
}

/* In CUDA a memset does not wait for the device, with or without a stream. */
cudaError_t cudaMemset(void *to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, NULL);
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, NULL);
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr to, int value, struct cudaExtent extent) {
  return cudaMemset3DAsync(to, value, extent, NULL);
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol) {
  struct buffer storage;
  REQUIRE_VALID(pointer);
  TRY(plrt_find_variable(symbol, &storage));
  *pointer = storage.start;
  return cudaSuccess;
}

cudaError_t cudaGetSymbolSize(size_t *bytes, const void *symbol) {
  struct buffer storage;
  REQUIRE_VALID(bytes);
  TRY(plrt_find_variable(symbol, &storage));
  *bytes = storage.bytes;
  return cudaSuccess;
}

cudaError_t plrt_find_part(const void *symbol, size_t offset, size_t bytes, char **start) {
  struct buffer storage;
  TRY(plrt_find_variable(symbol, &storage));
  *start = storage.start + smaller(offset, storage.bytes);
  REQUIRE_VALID(offset <= storage.bytes && bytes <= storage.bytes - offset);
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t bytes,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream) {
  char *to;
  TRY(plrt_find_part(symbol, offset, bytes, &to));
  REQUIRE(kind != cudaMemcpyHostToHost && kind != cudaMemcpyDeviceToHost,
          cudaErrorInvalidMemcpyDirection);
  return cudaMemcpyAsync(to, from, bytes, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t bytes, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream) {
  char *from;
  TRY(plrt_find_part(symbol, offset, bytes, &from));
  REQUIRE(kind != cudaMemcpyHostToHost && kind != cudaMemcpyHostToDevice,
          cudaErrorInvalidMemcpyDirection);
  return cudaMemcpyAsync(to, from, bytes, kind, stream);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes, size_t offset,
                               enum cudaMemcpyKind kind) {
  TRY(wait_for_default());
  TRY(cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, NULL));
  return wait_for_default();
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset,
                                 enum cudaMemcpyKind kind) {
  TRY(wait_for_default());
  TRY(cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, NULL));
  return wait_for_default();
}
